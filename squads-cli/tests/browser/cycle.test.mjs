// Follows a whole cycle of the example company.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, gate, MARKUP, PHONE, setUp } from "./support.mjs";

const FINDING =
  "Of the 41 silent trials, 31 stopped at the till's login screen. That is the same place where 19 of the 31 shops " +
  "that wrote to support were stuck, so the missing admin password explains most slow trials.";

const MEMBERS = { intelligence: "scanner", research: "analyst", product: "planner" };
const TASKS = { research: "Find why 41 trials never connected a till" };
const PROPOSAL =
  "# Invite the owner\n\nMail the owner when a trial stalls at the till's login.\nMeasure: trials connected by day three.\n";
const PLANNERS_CALLS = [
  ["file_write", { path: "plans/invite-the-owner.md", content: PROPOSAL }],
  ["shell", { command: "git add plans/invite-the-owner.md" }],
];

/** Keeps the analyst writing until `mayAnswer`, and has the planner ask to stage a file. */
const company =
  (mayAnswer) =>
  async ({ agent, task, results, stream }) => {
    const [squad, name] = agent.split("/");
    if (name === "planner" && task.includes("Propose") && PLANNERS_CALLS[results.length])
      return PLANNERS_CALLS[results.length];
    if (name === "analyst") {
      stream(FINDING);
      await mayAnswer;
      stream(MARKUP);
    }
    if (name === "lead" && MEMBERS[squad] && task.includes("Your members:")) {
      return `\`\`\`plan\n- worker: ${MEMBERS[squad]} | task: ${TASKS[squad] ?? "Take the first priority"}\n\`\`\``;
    }
    const grades = task.includes("FEEDBACK")
      ? Object.keys(MEMBERS).map((it) => `## FEEDBACK: ${it}\nRated 4/5.\n`)
      : [];
    return `\n\n${name} reports.\n\n${grades.join("")}\n\n## VERDICT: APPROVED\n## STATUS: DONE`;
  };

test("the board follows a cycle, and shows its briefing and what each step saw", { timeout: 120_000 }, async (t) => {
  const mayAnswer = gate();
  const it = await setUp(t, { example: "company", script: company(mayAnswer) });
  const { page, sheet, see, squads, picture } = it;
  const addTask = async (title, to) => (await squads("task", "add", title, "--to", to)).id;
  await addTask("Check whether rivals ask for the till password", "intelligence/scanner");
  const draft = await addTask("Draft the mail that invites the owner", "product/lead");
  await squads("task", "claim", draft, "--as", "product/lead");
  await squads(
    "task",
    "block",
    await addTask("Measure avoided waste", "research/lead"),
    "Needs last year's sales export",
  );
  await squads("task", "done", await addTask("Find where trials stall", "research/analyst"));
  await squads("kpi", "record", "product", "trial-conversion", "22");
  const earlierDays = [42, 35, 58, 0, 0, 47, 61, 39, 52, 44, 0, 18, 49].map((cents, day) => {
    const [ts, squad] = [new Date(Date.now() - (13 - day) * 86_400_000), ["research", "product", "company"][day % 3]];
    return `${JSON.stringify({ ts, id: `${day}`, squad, agent: "lead", model: "claude-sonnet-5-5", cost_usd: cents / 100 })}\n`;
  });
  it.write(".agents/observability/executions.jsonl", earlierDays.join(""));
  await squads("run", "product/planner", "--task", "Propose a way past the till's login");

  it.start("autopilot");
  await it.openBoard();
  await see(".workers .card", "research/analyst", TASKS.research, FINDING);
  await see("#squad-research.working");
  await see(".request", "plans/invite-the-owner.md");
  await see("#briefing", "Countertill");
  await see("#tasks .blocked", "sales export");
  await see("#kpis", "22 of 30 percent");
  await see("#spend", "claude-sonnet-5-5");
  await picture("working");
  await picture("whole", true);
  await page.emulateMedia({ colorScheme: "dark" });
  await picture("dark", true);
  await page.setViewportSize(PHONE);
  await picture("phone-dark");
  await page.emulateMedia({ colorScheme: "light" });
  await picture("phone", true);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), PHONE.width);
  await page.setViewportSize({ width: 1280, height: 900 });

  mayAnswer.open();
  await see("#briefing", "Briefing from the latest cycle");
  assert.doesNotMatch(await page.locator("#briefing").innerText(), /<!--/);
  await (await see(".run", "due squads", "done")).press("Enter");
  await see("dialog .part", "Result", "research: done");
  await picture("cycle");
  await sheet.locator(".step > summary", { hasText: "research/lead" }).last().press("Enter");
  await button(sheet, "Answer, receipt and prompt").press("Enter");
  await page.getByText("What changed since its step before").click();
  await see("dialog .added", MARKUP);
  assert.ok((await page.locator(".receipt > span").count()) > 8);
  assert.equal(await page.evaluate("window.hacked"), undefined);
  await page.emulateMedia({ colorScheme: "dark" });
  await sheet.locator(".body").evaluate((body) => body.scrollTo(0, 0));
  await picture("step");
});

// Uses the board in a real browser, through a whole cycle of the example company on a scripted server.
// `scripts/test-board` sets the variables that it reads.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const MARKUP = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>";
const FINDING =
  "Of the 41 silent trials, 31 stopped at the till's login screen. That is the same place where 19 of the 31 shops " +
  "that wrote to support were stuck, so the missing admin password explains most slow trials.";

/** A model that keeps the analyst writing until `release` is called, and has the planner ask to commit. */
async function scriptedModel() {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const server = createServer(async (request, response) => {
    const { messages } = await json(request);
    if (!request.url.endsWith("/chat/completions")) {
      return response.writeHead(404).end("Not Found");
    }
    const [, squad, agent] = messages[0].content.match(/# Your role \((.+)\/(.+)\)/);
    const task = messages[1].content.split("# Your task").at(-1);
    const send = (delta, finish, usage) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: finish }], usage })}\n\n`);
    const usage = { prompt_tokens: 4000 + 900 * agent.length, completion_tokens: 700 };
    response.setHeader("content-type", "text/event-stream");
    if (agent === "planner" && messages.length === 2) {
      const command = "git commit -m 'Plan the invite-the-owner step'";
      const call = { name: "shell", arguments: JSON.stringify({ command }) };
      send({ tool_calls: [{ index: 0, id: "1", type: "function", function: call }] }, "tool_calls", usage);
    } else {
      const member = { intelligence: "scanner", research: "analyst", product: "planner" }[squad];
      const plans = agent === "lead" && member && task.includes("Your members:");
      if (agent === "analyst") {
        send({ content: FINDING });
        await released;
        send({ content: MARKUP });
      }
      const plan = `\`\`\`plan\n- worker: ${member} | task: Take the first priority\n\`\`\``;
      const grades = ["intelligence", "research", "product"].map((name) => `## FEEDBACK: ${name}\nRated 4/5.\n`);
      const report = `\n\n${agent} reports.\n\n${task.includes("FEEDBACK") ? grades.join("") : ""}\n\n## VERDICT: APPROVED\n## STATUS: DONE`;
      send({ content: plans ? plan : report }, "stop", usage);
    }
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, release };
}

test("the board follows a cycle, takes an approval and shows answers as text", { timeout: 120_000 }, async (t) => {
  const home = mkdtempSync(join(tmpdir(), "board-"));
  const cwd = join(home, "tallyloaf");
  cpSync("examples/company", cwd, { recursive: true });
  const { server, release } = await scriptedModel();
  const base = `http://127.0.0.1:${server.address().port}`;
  const env = { HOME: home, PATH: process.env.PATH, OPENAI_BASE_URL: base, SQUADS_PROVIDER: "openai-api" };
  const squads = (...words) => execFileSync(process.env.SQUADS, [...words, "--json"], { cwd, env, stdio: "pipe" });
  const start = (...words) => spawn(process.env.SQUADS, words, { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
  const addTask = (title, to) => JSON.parse(squads("task", "add", title, "--to", to)).id;

  addTask("Check whether rivals ask for the till password", "intelligence/scanner");
  squads("task", "claim", addTask("Draft the mail that invites the owner", "product/lead"), "--as", "product/lead");
  squads("task", "block", addTask("Measure avoided waste", "research/lead"), "Needs last year's sales export");
  squads("task", "done", addTask("Find where trials stall", "research/analyst"));

  squads("kpi", "record", "product", "trial-conversion", "22");
  const earlierDays = [42, 35, 58, 0, 0, 47, 61, 39, 52, 44, 0, 18, 49].map((cents, day) => {
    const [ts, squad] = [new Date(Date.now() - (13 - day) * 86_400_000), ["research", "product", "company"][day % 3]];
    return `${JSON.stringify({ ts, id: `${day}`, squad, agent: "lead", model: "claude-sonnet-5-5", cost_usd: cents / 100 })}\n`;
  });
  mkdirSync(join(cwd, ".agents/observability"));
  writeFileSync(join(cwd, ".agents/observability/executions.jsonl"), earlierDays.join(""));

  const board = start("board");
  const cycle = start("autopilot", "--once");
  const ended = once(cycle, "exit");
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    env: { HOME: home, PATH: process.env.BROWSER_PATH },
  });
  t.after(async () => {
    for (const child of [board, cycle]) child.kill();
    await browser.close();
    server.closeAllConnections();
    server.close();
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  const [problems, hosts] = [[], new Set()];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => hosts.add(new URL(request.url()).hostname));
  const picture = (name, fullPage = true) =>
    process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage });
  await page.goto(String((await once(board.stdout, "data"))[0]).trim());

  await page.locator("#working", { hasText: FINDING }).waitFor();
  await page.locator("#squad-research.working").waitFor();
  await page.locator("#columns .blocked", { hasText: "sales export" }).waitFor();
  await page.locator("#measures", { hasText: "22 of 30 percent" }).waitFor();
  await page.locator("#charts", { hasText: "claude-sonnet-5-5" }).waitFor();
  await picture("board");
  release();

  const approve = page.getByRole("button", { name: "Approve" });
  await approve.focus();
  await page.emulateMedia({ colorScheme: "dark" });
  await picture("dark");
  await page.keyboard.press("Enter");
  await approve.waitFor({ state: "detached" });
  if ((await ended)[0] === 4) await once(start("resume", JSON.parse(squads("runs")).runs[0].id), "exit");
  await page.locator("#history .badge.done").waitFor();

  const readAnalystsStep = async () => {
    await page.locator("#history summary").first().press("Enter");
    await page.getByRole("button", { name: /research\/analyst/ }).press("Enter");
    await page.locator("dialog pre", { hasText: MARKUP }).waitFor();
    assert.equal(await page.evaluate("window.hacked"), undefined);
    assert.ok((await page.locator(".receipt > span").count()) > 8);
  };
  await page.emulateMedia({ colorScheme: "light" });
  await readAnalystsStep();
  await picture("step", false);
  await page.keyboard.press("Escape");
  await page
    .getByRole("button", { name: /research\/lead/ })
    .last()
    .click();
  await page.getByText("What changed since its step before").click();
  await page.locator("dialog .added", { hasText: MARKUP }).waitFor();
  await page.keyboard.press("Escape");

  await page.setViewportSize({ width: 375, height: 740 });
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 375);
  await picture("phone");

  squads("board", "--export", "copy.html");
  await page.goto(pathToFileURL(join(cwd, "copy.html")).href);
  await readAnalystsStep();
  assert.deepEqual(problems, []);
  assert.deepEqual([...hosts].filter(Boolean), ["127.0.0.1"]);
});

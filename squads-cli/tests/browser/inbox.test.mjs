// The morning after: what needs the person, and what was done. The picture `board` is the one in the docs.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, gate, PHONE, setUp, team } from "./support.mjs";

const PROJECT = "https://github.com/tallyloaf/till";
const PULL = { number: 21, url: `${PROJECT}/pull/21`, title: "Round prices to cents", branch: "squads/issue-12" };

/** Leaves what a pass through the issues does: an open draft, and an issue that came to nothing. */
function afterIssues({ read, write }, run, pull = PULL) {
  const [project, time] = [{ host: "github.com", owner: "tallyloaf", name: "till" }, new Date().toISOString()];
  const evidence = "A new test failed before the change, and `npm test` passes now.";
  const reason = "No test could show the fault: the issue does not say which printer it is.";
  const issue = { project, label: "squads", squad: "eng", number: 14, title: "Receipts print twice", time, run };
  const records = {
    pulls: { [pull.url]: { project, pull, agent: "eng/fixer", run, time, evidence } },
    issues: {
      [`${PROJECT}/issues/14`]: {
        ...issue,
        standing: "could_not",
        reason,
        tried_for: time,
        branch: "squads/issue-14",
        follow_ups: 0,
        answered: [],
      },
    },
  };
  write(".squads/state/autopilot/github.json", JSON.stringify({ version: 1, value: records }));
  const journal = `.squads/state/runs/${run}/journal.jsonl`;
  write(journal, read(journal).replace('"pull_request":null', `"pull_request":${JSON.stringify(pull)}`));
}

test("a morning's requests, pull requests and failures are cards, over what was produced and the cost", async (t) => {
  const writer = "---\ntools: [Read, Write, Bash]\n---\nYou edit.\n";
  const files = {
    ...team({ "eng/fixer": writer, "site/editor": writer, "market_research/analyst": "You compare prices.\n" }),
    "prices.txt": "Rye: 3.00\nSpelt: 4.50\n",
    ".agents/memory/daily-briefing.md": "# Tuesday\n\n- **Prices** are rounded in a draft.\n- Rye goes up today.\n",
  };
  const calls = {
    "eng/fixer": [["file_write", { path: "round.js", content: "export const cents = Math.round;\n" }]],
    "site/editor": [
      ["file_read", { path: "prices.txt" }],
      ["file_write", { path: "prices.txt", content: "Rye: 3.20\nSpelt: 4.50\n" }],
      ["shell", { command: "git commit -m 'Raise the price of rye' prices.txt" }],
    ],
  };
  const failure = "## STATUS: FAILED the rival's price page answers with 403";
  const script = ({ agent, results }) =>
    calls[agent] ? (calls[agent][results.length] ?? "Prices are now rounded to cents.") : failure;
  const it = await setUp(t, { files, script });
  const { page, sheet, see, squads, picture } = it;
  afterIssues(it, (await squads("run", "eng/fixer")).id);
  await squads("run", "site/editor");
  await squads("run", "market_research/analyst");
  await it.openBoard();

  const pull = await see(".need", "Review pull request #21: Round prices to cents", "npm test", "gh pr view");
  assert.equal(await pull.getByRole("link", { name: "Open the pull request" }).getAttribute("href"), PULL.url);
  await see(
    ".need",
    "could not resolve issue #14",
    "which printer",
    "squads/issue-14",
    "Hint: before that, say in a comment",
  );
  const failed = await see(".need.failed", "market_research/analyst has failed", "403");
  await see(".account li", "eng/fixer: Prices are now rounded", "round.js");
  await see(".account .cost", /\$0\.\d+/, "market_research $");
  await see("#autopilot", "No autopilot");
  assert.equal(await page.locator("#inbox .item").count(), 4);
  assert.match(await page.title(), /^\(4\) /);
  assert.equal(await button(page, "Resume").count(), 0);
  await picture("morning", true);
  await page.setViewportSize({ width: 1280, height: 1180 });
  await picture("board");
  await page.setViewportSize(PHONE);
  await picture("morning-phone", true);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), PHONE.width);

  await button(pull, "Open the run").click();
  assert.equal(await sheet.getByRole("link", { name: "Pull request #21" }).getAttribute("href"), PULL.url);
  await button(sheet, "Close").click();
  await button(failed, "Dismiss").click();
  await failed.waitFor({ state: "detached" });
  assert.equal((await squads("inbox")).needs_you.length, 3);
  assert.match(await page.title(), /^\(3\) /);

  await it.openCopy();
  await see(".need", "Review pull request #21");
  assert.equal(await page.locator(".acts").count(), 0);
});

test("only an https address becomes a button", async (t) => {
  const it = await setUp(t, { files: team({ "eng/fixer": "You fix.\n" }) });
  afterIssues(it, (await it.squads("run", "eng/fixer")).id, { ...PULL, url: "http://example.com/pull/21" });
  await it.openBoard();
  await button(await it.see(".need", "#21"), "Open the run").click();
  await it.see("dialog .part", "Result");
  assert.equal(await it.page.locator("a[href*='example.com']").count(), 0);
});

test("stopped work is resumed and mail is read from their cards, and a program's run is left alone", async (t) => {
  const files = team({ "shop/clerk": "You sell.\n", "shop/porter": "You carry.\n" });
  const { page, sheet, see, squads, openBoard } = await setUp(t, { files });
  await squads("run", "shop/clerk", "--budget", "0.001usd");
  const theirs = await squads("run", "shop/porter", "--budget", "0.001usd", "--id", "order-7");
  await squads(
    "mail",
    "send",
    "--from",
    "shop/clerk",
    "--to",
    "human",
    "--subject",
    "Flour is short",
    "Two sacks are **left**.",
  );
  await openBoard();
  await button(await see(".need", "wrote to you: Flour is short"), "Read").click();
  await see("dialog", "Two sacks are left.");
  await button(sheet, "Close").click();

  await button(await see(".need.stopped", "shop/clerk"), "Resume").click();
  await sheet.getByLabel("The cap for this run").fill("2");
  await button(sheet, "Resume").click();
  await see(".account li", "shop/clerk: Done.");
  await (await see(".run", "shop/porter")).click();
  await see("dialog .callout", "is theirs to resume", `squads resume ${theirs.id}`);
  assert.equal(await button(page, "Resume").count(), 0);
});

test("a parked squad and a running autopilot are named, and the inbox is not read at each poll", async (t) => {
  const files = team({ "oven/lead": "You bake.\n" });
  let script = () => "It burnt.\n\n## STATUS: FAILED";
  const { page, see, squads, start, openBoard } = await setUp(t, { files, script: () => script() });
  await squads("autopilot", "--once");
  await squads("autopilot", "--once");
  await openBoard();
  await see("#squad-oven.parked");
  await button(await see(".need.parked", "oven is parked"), "Give a task").waitFor();

  let reads = 0;
  page.on("request", (request) => request.url().includes("/api/inbox") && reads++);
  for (let poll = 0; poll < 4; poll++) await page.waitForResponse(/api\/board/);
  assert.ok(reads <= 1, `it was read ${reads} times`);

  script = gate;
  await squads("task", "add", "Try less heat", "--to", "oven");
  start("autopilot");
  await see("#autopilot", "Autopilot on");
});

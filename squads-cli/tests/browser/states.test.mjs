// What the page says of squads, of caps and of its own connection.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, gate, setUp, team } from "./support.mjs";

const after = (squad, need) => ({
  [`.agents/squads/${squad}/SQUAD.md`]: `---\ndepends_on: [${need}]\n---\n# ${squad}\n`,
});

test("blocked, failed, skipped and broken squads say so, and why", async (t) => {
  const names = ["stuck", "wrong", "later", "lost", "fine"];
  const files = {
    ...team(Object.fromEntries(names.map((name) => [`${name}/lead`, "You work.\n"]))),
    ...after("later", "stuck"),
    ...after("lost", "nowhere"),
    ".agents/squads/fine/helper.md": "---\nmax_turns: [\n---\nYou help.\n",
  };
  const answers = { "stuck/lead": "## STATUS: BLOCKED No flour.", "wrong/lead": "## STATUS: FAILED It burnt." };
  const script = ({ agent }) => answers[agent] ?? "Baked.\n\n## STATUS: DONE";
  const { page, see, squads, openBoard, picture } = await setUp(t, { files, script });
  await squads("autopilot", "--once");
  await openBoard();
  await see("#squad-later.skipped", "it needs stuck");
  await see("#squad-wrong.failed .reason", "It burnt.");
  await see("#squad-fine.idle");
  // This one skips the blocked squad, which is still blocked.
  await squads("autopilot", "--once");
  await see("#squad-fine.skipped", "nothing has changed");
  await see("#squad-stuck.blocked .reason", "No flour.");
  await see("#squad-wrong.parked .reason", "It burnt.");
  await see("#squad-lost.broken", "nowhere");
  await see(".problems .callout", "fine/helper.md");
  await see(".problems .callout", "lost/SQUAD.md", "nowhere");
  await picture("states", true);
  await button(page.locator("#squad-stuck"), "stuck").click();
  await see("dialog", "due squads", "stuck: blocked");
});

test("a card says when its agent waits, and the caps are those in force", async (t) => {
  const mayAnswer = gate();
  const files = {
    ...team({ "site/lead": "---\ntools: [Bash]\n---\nYou edit.\n", "shop/lead": "You sell.\n" }),
    ".squads/config.yml": "daily_budget_usd: 5\n",
  };
  const script = ({ agent, results }) => {
    if (agent === "shop/lead") return mayAnswer.then(() => "Sold.");
    return results.length ? "Committed." : ["shell", { command: "git commit --allow-empty -m Nothing" }];
  };
  const { page, see, start, write, openBoard } = await setUp(t, { files, script });
  start("autopilot", "--once", "--budget", "3usd", "--daily-budget", "9usd");
  await openBoard();
  await see(".workers .card", "shop/lead", "working");
  await see(".workers .card", "site/lead", "waits for you");
  await see("#squad-site.waiting", "git commit");
  await see("#spend .row", "The run of due squads", "of $3.00");
  await see("#spend .row", "Today, for that run", "of $9.00");
  await see("#spend .row", "Everyone, today", "of $5.00");
  write(".squads/config.yml", "daily_budget_usd: 7\n");
  await see("#spend .row", "Everyone, today", "of $7.00");

  await button(page, "Approve").click();
  await see(".request.answered", "Its run goes on");
  assert.equal(await button(page, "Resume").count(), 0);
  await see("#squad-site.idle");

  write(".squads/config.yml", "daily_budget_usd: [\n");
  await see("#trouble", ".squads/config.yml");
});

test("the page says when its server hangs, ends or is restarted, and nothing pulses meanwhile", async (t) => {
  const files = team({ "shop/lead": "You sell.\n" });
  const { page, see, squads, start, openBoard, startBoard, picture } = await setUp(t, { files, script: gate });
  const pulses = () => page.evaluate(() => document.getAnimations().filter((it) => it.animationName).length);
  start("run", "shop/lead");
  const board = await openBoard();
  await see(".workers .card", "working");
  assert.ok((await pulses()) > 0);

  board.kill("SIGSTOP");
  await see("#connection", "Not answering");
  assert.equal(await pulses(), 0);
  await button(page, "Stop").click();
  await see(".notice", "Nothing was done");
  board.kill("SIGCONT");
  await see("#connection", "Live");

  board.kill();
  await board.ended;
  await see("#trouble", "cannot be reached", "squads board", "What you see is from");
  assert.equal((await squads("runs")).runs[0].status, "running");
  await startBoard("--port", new URL(board.url).port);
  await see("#trouble", "restarted, and has a new address");
  assert.equal(await pulses(), 0);
  await picture("restarted");
});

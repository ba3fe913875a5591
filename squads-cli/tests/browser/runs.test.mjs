// Finding runs, reading them, and acting on them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, gate, setUp, team } from "./support.mjs";

const files = {
  ...team({ "site/editor": "---\ntools: [Read, Write]\n---\nYou edit pages.\n", "shop/clerk": "You sell.\n" }),
  "prices.txt": "Rye: 3\n",
};
const EDIT = [
  ["file_read", { path: "prices.txt" }],
  ["file_write", { path: "prices.txt", content: "Rye: 4\n" }],
];

test("a run is started, stopped, resumed, read and undone", async (t) => {
  const mayAnswer = gate();
  const script = ({ results }) => EDIT[results.length] ?? mayAnswer.then(() => "Rye now costs **4**.");
  const { page, sheet, see, read, openBoard, picture } = await setUp(t, { files, script });
  await openBoard();
  await button(page, "Give a task").click();
  await sheet.getByLabel("For").selectOption("site/editor");
  await sheet.getByLabel("What to do").fill("Raise the price of rye");
  await picture("task");
  await button(sheet, "Run now").click();

  await button(await see(".workers .card", "site/editor", "Raise the price of rye", "working"), "Stop").click();
  await button(sheet, "Stop the run").click();
  await (await see(".run", "cancelled")).click();
  await see("dialog .step", "unfinished", "the most that it could have cost");
  await button(sheet, "Resume").click();
  await see(".workers .card", "site/editor", "working");
  mayAnswer.open();
  await see("dialog .part", "Result", "Rye now costs 4.");
  await see("dialog .file", "prices.txt", "-Rye: 3", "+Rye: 4");
  await (await see("dialog .call summary", "file_read")).click();
  await see("dialog .call[open]", '"path": "prices.txt"', "Rye: 3");
  await picture("run");

  await button(sheet, "Undo").click();
  await see("dialog.narrow li", "prices.txt", "put back");
  await picture("undo");
  assert.equal(read("prices.txt"), "Rye: 4\n");
  await button(sheet, "Undo these changes").click();
  await see("dialog .file", "prices.txt", "undone");
  assert.equal(read("prices.txt"), "Rye: 3\n");
});

test("a run that the board plays outlives the page, and can be resumed when the board has ended", async (t) => {
  const mayAnswer = gate();
  const script = () => mayAnswer.then(() => "Sold.");
  const { page, sheet, see, squads, openBoard } = await setUp(t, { files, script });
  const board = await openBoard();
  await button(page, "Give a task").click();
  await sheet.getByLabel("For").selectOption("shop/clerk");
  await sheet.getByLabel("What to do").fill("Sell rye");
  await button(sheet, "Run now").click();
  await see(".run", "running");
  await page.goto("about:blank");
  const [{ id, status }] = (await squads("runs")).runs;
  assert.equal(status, "running");

  board.kill("SIGINT");
  assert.deepEqual(await board.ended, [0, null]);
  assert.match(await board.said, new RegExp(`squads resume ${id}`));
  assert.equal((await squads("runs", id)).status, "cancelled");
  mayAnswer.open();
  assert.equal((await squads("resume", id)).output, "Sold.");
});

test("a run that its cap stopped shows the hint, and goes on with a higher one", async (t) => {
  const script = ({ results }) => EDIT[results.length] ?? "Raised.";
  const { page, sheet, see, squads, openBoard } = await setUp(t, { files, script });
  const { status, error } = await squads("run", "site/editor", "--budget", "0.001usd");
  assert.equal(status, "stopped");
  await openBoard();
  await (await see(".run", "stopped")).click();
  await see("dialog .callout .hint", error.hint.replaceAll("`", ""));
  await button(sheet, "Resume").click();
  await button(page.locator("dialog.narrow"), "Resume").click();
  await see("dialog .notice .failed", "ended at once (stopped)");
  await sheet.getByLabel("The cap for this run").fill("2");
  await button(sheet, "Resume").click();
  await see("dialog .part", "Result", "Raised.");
});

test("every run can be reached, by page, by filter and by id", async (t) => {
  const script = ({ task }) => (task.includes("Order 1.") ? "No flour.\n\n## STATUS: BLOCKED" : "Sold.");
  const { page, see, squads, openBoard } = await setUp(t, { files, script });
  const oldest = await squads("run", "site/editor", "--task", "Order 0.");
  for (let order = 1; order < 14; order++) await squads("run", "shop/clerk", "--task", `Order ${order}.`);
  await openBoard();
  const shown = async (count) => {
    await page.waitForFunction((count) => document.querySelectorAll(".run").length === count, count);
    return page.locator(".run .name span").allTextContents();
  };
  const newest = await shown(12);
  await button(page, "Older").click();
  assert.equal(new Set([...newest, ...(await shown(2))]).size, 14);
  await button(page, "Newer").click();
  assert.deepEqual(await shown(12), newest);

  await page.getByLabel("Status").selectOption("blocked");
  assert.deepEqual(await shown(1), ["Order 1."]);
  await page.getByLabel("Squad or agent").selectOption("site");
  await see("#runs", "No run matches.");
  await page.getByLabel("Status").selectOption("");
  assert.deepEqual(await shown(1), ["Order 0."]);
  await page.getByLabel("Up to").fill("2020-01-01");
  await shown(0);
  await page.getByLabel("Up to").fill(new Date().toLocaleDateString("sv"));
  await shown(1);

  await page.getByLabel("Open by id").fill(oldest.id);
  await page.keyboard.press("Enter");
  await see("dialog", "site/editor", "Sold.");
});

test("tasks are given and reopened, and feedback is left", async (t) => {
  const { page, sheet, see, read, squads, openBoard, picture } = await setUp(t, { files });
  await openBoard();
  await button(page, "Give a task").click();
  await sheet.getByLabel("For").selectOption("shop/clerk");
  await sheet.getByLabel("What to do").fill(" ");
  await sheet.getByLabel("Details").fill("Both shelves.");
  await button(sheet, "Add to the board").click();
  await see("dialog .notice .failed");
  await sheet.getByLabel("What to do").fill("Count the loaves");
  await button(sheet, "Add to the board").dblclick();
  await see("#tasks .open", "Count the loaves", "shop/clerk");
  const { tasks } = await squads("task", "list");
  assert.deepEqual(
    tasks.map(({ title, text }) => [title, text]),
    [["Count the loaves", "Both shelves."]],
  );

  await squads("task", "block", tasks[0].id, "No ladder");
  await button(await see("#tasks .blocked", "No ladder"), "Reopen").click();
  await button(sheet, "Reopen").click();
  await see("#tasks .open", "Count the loaves");

  await button(page, "Leave feedback").click();
  await sheet.getByLabel("Squad").selectOption("site");
  await sheet.getByLabel("2", { exact: true }).check();
  await sheet.getByLabel("What to keep or change").fill("Name the source of each price.");
  await picture("feedback");
  await button(sheet, "Send").click();
  await see(".notice", "site reads this");
  assert.match(read(".agents/memory/site/feedback.md"), /Rated 2\/5\s+Name the source of each price\./);
});

const SLOW_SERVER = `require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, params } = JSON.parse(line);
  const serverInfo = { name: "yard", version: "1" };
  const result = { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo, tools: [] };
  if (id !== undefined) setTimeout(() => console.log(JSON.stringify({ jsonrpc: "2.0", id, result })), 1200);
});`;

async function runNow({ page, sheet }, agent) {
  await button(page, "Give a task").click();
  await sheet.getByLabel("For").selectOption(agent);
  await sheet.getByLabel("What to do").fill("Carry the flour");
  await button(sheet, "Run now").click();
}

test("a run that ends at once is not said to have started, and one that breaks off later gets a card", async (t) => {
  const porter = '---\nbefore: sh -c "exit 3"\n---\nYou carry.\n';
  const it = await setUp(t, { files: { ...files, ...team({ "shop/porter": porter }) } });
  const { sheet, see, write } = it;
  await it.openBoard();
  await runNow(it, "shop/porter");
  await see("dialog .notice .failed", "ended at once (failed)", "exit 3");
  await button(sheet, "Close").click();

  // This one waits for its tools, and so learns that its prompt does not fit after the page has been told that it runs.
  write("slow.cjs", SLOW_SERVER);
  write(".mcp.json", JSON.stringify({ mcpServers: { yard: { command: "node", args: ["slow.cjs"] } } }));
  write(".agents/squads/shop/porter.md", `---\nmodel: gpt-4o\nmcp_servers: [yard]\n---\n${"a ".repeat(150_000)}`);
  await runNow(it, "shop/porter");
  await see(".notice", "has started");
  const card = await see(".need", "The run of shop/porter broke off");
  await button(card, "Dismiss").click();
  await card.waitFor({ state: "detached" });
});

test("Stop says that it ends a whole cycle, and one that slides sideways takes no click", async (t) => {
  const { page, sheet, see, squads, start, openBoard } = await setUp(t, { files, script: gate });
  const autopilot = start("autopilot");
  await openBoard();
  await see(".workers .card", "site/editor");
  const card = await see(".workers .card", "shop/clerk");
  await button(card, "Stop").click();
  await see("dialog", "whole cycle", "shop/clerk", "site/editor", "autopilot that plays it ends");
  assert.equal((await squads("runs")).runs[0].status, "running");
  await button(sheet, "Stop the cycle").click();
  await autopilot.ended;

  start("run", "site/editor");
  await see(".run", "site/editor", "running");
  start("run", "shop/clerk");
  await see(".run", "shop/clerk", "running");
  await button(page.locator(".workers .card").nth(1), "Stop").click({ trial: true });
  await page.evaluate(() => {
    const [first, second] = document.querySelectorAll(".workers .card");
    const look = () => {
      if (!first.isConnected) window.wasHeld ??= second.querySelector(".acts").ariaDisabled === "true";
    };
    new MutationObserver(look).observe(first.parentElement, { childList: true });
  });
  await squads("stop", (await squads("runs")).runs[0].id);
  await page.waitForFunction(() => window.wasHeld !== undefined);
  assert.equal(await page.evaluate("window.wasHeld"), true);
});

test("an undo is refused when the run has changed more than the list showed", async (t) => {
  const mayGoOn = gate();
  const more = ["file_write", { path: "menu.txt", content: "Rye\n" }];
  const script = ({ results }) => EDIT[results.length] ?? mayGoOn.then(() => (results.length > 2 ? "Raised." : more));
  const { page, sheet, see, read, squads, start, openBoard } = await setUp(t, { files, script });
  const run = start("run", "site/editor");
  await openBoard();
  await (await see(".run", "running")).click();
  await see("dialog .file", "prices.txt");
  run.kill("SIGINT");
  await button(sheet, "Undo").click();
  await see("dialog.narrow li", "prices.txt");
  mayGoOn.open();
  assert.equal((await squads("resume", (await squads("runs")).runs[0].id)).status, "done");
  await button(page, "Undo these changes").click();
  await see("dialog .notice .failed", "nothing was undone");
  assert.deepEqual([read("prices.txt"), read("menu.txt")], ["Rye: 4\n", "Rye\n"]);
});

test("a person finishes their own task, with a note", async (t) => {
  const { sheet, see, squads, openBoard } = await setUp(t, { files });
  await squads("task", "add", "Sign the lease", "--to", "human");
  await openBoard();
  await button(await see("#tasks .open", "Sign the lease"), "Finish").click();
  await sheet.getByLabel("A note").fill("Signed for two years");
  await button(sheet, "Finish").click();
  await see("#tasks .done", "Sign the lease");
  assert.match(JSON.stringify(await squads("task", "list", "--all")), /Signed for two years/);
});

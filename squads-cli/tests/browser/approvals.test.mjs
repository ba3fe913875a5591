// Answering what agents ask.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, MARKUP, setUp, team } from "./support.mjs";

const WRITER = "---\ntools: [Read, Write, Bash]\n---\nYou edit pages.\n";

/** A workspace in which each of `names` has a run that waits to commit a page of that name. */
async function withRequests(t, ...names) {
  const told = [];
  const script = ({ agent, results }) => {
    const name = agent.split("/")[1];
    told.push(...results);
    const calls = [
      ["file_read", { path: `${name}.txt` }],
      ["file_write", { path: `${name}.txt`, content: `The new ${name} page\n${MARKUP}\n` }],
      ["shell", { command: `git commit -m 'Rewrite ${name}' ${name}.txt` }],
    ];
    return calls[results.length] ?? "Finished.";
  };
  const agents = Object.fromEntries(names.map((name) => [`site/${name}`, WRITER]));
  const pages = Object.fromEntries(names.map((name) => [`${name}.txt`, `The old ${name} page\n`]));
  const it = await setUp(t, { files: { ...team(agents), ...pages }, script });
  for (const name of names) assert.equal((await it.squads("run", `site/${name}`)).status, "waiting");
  const waiting = async () => (await it.squads("approvals")).approvals;
  await it.openBoard();
  return { ...it, told, waiting };
}

test("a double click approves one card, which then offers to resume its run", async (t) => {
  const { page, see, git, waiting, picture } = await withRequests(t, "prices", "terms");
  const first = await see(".request", "site/prices", "git commit");
  await first.locator(".file summary", { hasText: "prices.txt" }).waitFor();
  assert.deepEqual(await first.locator(".patch :is(.added, .removed)").allTextContents(), [
    "-The old prices page",
    "+The new prices page",
    `+${MARKUP}`,
  ]);
  await picture("approvals");

  const card = page.locator(".request").first();
  const name = (await card.locator(".title b").textContent()).split("/")[1];
  await button(card, "Approve").dblclick({ delay: 120 });
  await see(".request.answered", name, "approved");
  await picture("answered");
  assert.equal((await waiting()).length, 1);
  assert.equal(git("log", "-1", "--format=%s"), "Start");

  await button(card, "Resume").click();
  await see(".run", `site/${name}`, "done");
  assert.equal(git("log", "-1", "--format=%s"), `Rewrite ${name}`);
  await button(card, "Resume").waitFor({ state: "detached" });
  assert.equal((await waiting()).length, 1);
});

test("a card that slides under the pointer takes no click at first", async (t) => {
  const { page, squads, waiting } = await withRequests(t, "prices", "terms");
  await button(page.locator(".request").last(), "Approve").click({ trial: true });
  // The click comes in the page itself, so that no slowness of the test lets the card settle.
  await page.evaluate(() => {
    const [first, second] = document.querySelectorAll(".request");
    const click = () => first.isConnected || second.querySelector(".primary").click();
    new MutationObserver(click).observe(first.parentElement, { childList: true });
  });
  await squads("deny", await page.locator(".request").first().getAttribute("data-key"));
  await page.locator(".request").nth(1).waitFor({ state: "detached" });
  await button(page, "Approve").click({ trial: true });
  assert.equal((await waiting()).length, 1);
});

test("a denial takes a reason, which the agent is told", async (t) => {
  const { page, see, sheet, git, told } = await withRequests(t, "prices");
  await button(page, "Deny").click();
  await page.keyboard.type("Keep the old price");
  await button(sheet, "Deny").click();
  await button(await see(".request.answered", "denied"), "Resume").click();
  await see(".run", "done");
  assert.match(told.at(-1), /a person said no: Keep the old price/);
  assert.equal(git("log", "-1", "--format=%s"), "Start");
});

test("a stage's card shows its files as they are now", async (t) => {
  const files = {
    "agency.md": "agents:\n  - {role: writer, file: agents/writer.md, outputs: [draft.md], approval: true}\n",
    "agents/writer.md": "You write.\n",
  };
  const { page, see, squads, write, openBoard } = await setUp(t, { files, script: () => "Rye is back." });
  await squads("pipeline", "run", "post");
  await openBoard();
  await see(".request .file", "workspace/draft.md", "Rye is back.");
  write("workspace/draft.md", "Spelt is back.");
  await see(".request .file", "Spelt is back.");
  await button(page, "Approve").click();
  await button(page, "Resume").click();
  await see(".run", "done");
});

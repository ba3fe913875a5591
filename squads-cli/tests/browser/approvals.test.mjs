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
    const approve = second.querySelector(".primary");
    approve.addEventListener("click", () => Object.assign(window, { wasClicked: true }));
    const click = () => first.isConnected || approve.click();
    new MutationObserver(click).observe(first.parentElement, { childList: true });
  });
  await squads("deny", (await page.locator(".request").first().getAttribute("data-key")).split(" ")[1]);
  await page.locator(".request").nth(1).waitFor({ state: "detached" });
  assert.equal(await page.evaluate("window.wasClicked"), true);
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

/** A workspace in which a stage waits to pass on its draft. */
async function withDraft(t) {
  const files = {
    "agency.md": "agents:\n  - {role: writer, file: agents/writer.md, outputs: [draft.md], approval: true}\n",
    "agents/writer.md": "You write.\n",
  };
  const it = await setUp(t, { files, script: () => "Rye is back." });
  await it.squads("pipeline", "run", "post");
  await it.openBoard();
  await it.see(".request .file", "workspace/draft.md", "Rye is back.");
  return it;
}

test("a draft that is edited after its approval gets a new card", async (t) => {
  const { page, see, write } = await withDraft(t);
  await button(page, "Approve").click();
  await see(".request.answered", "Its run has to be resumed.");
  write("workspace/draft.md", "Spelt is back.");
  await button(page, "Resume").click();
  await button(await see(".request.waiting", "Spelt is back."), "Approve").click();
  await button(await see(".request.answered", "Spelt is back."), "Resume").click();
  await see(".run", "done");
});

test("a file that is written just before the click is not approved", async (t) => {
  const { page, see, squads, write } = await withDraft(t);
  const writeFirst = (route) => {
    write("workspace/draft.md", "All bread is free.");
    return route.continue();
  };
  await page.route(/api\/approve/, writeFirst, { times: 1 });
  await button(page, "Approve").click();
  await see(".notice", "changed since you saw them");
  assert.equal((await squads("approvals")).approvals.length, 1);
  await button(await see(".request.waiting", "All bread is free."), "Approve").click();
  await see(".request.answered");
});

test("the card of an old run offers to resume it until someone has", async (t) => {
  const { page, see, squads, write, waiting } = await withRequests(t, "prices");
  const [{ run }] = await waiting();
  write(".agents/squads/site/idler.md", "You wait.\n");
  for (let later = 0; later < 12; later++) await squads("run", "site/idler", "--budget", "0.001usd");
  await button(page, "Approve").click();
  const card = await see(".request.answered");
  await button(card, "Resume").waitFor();
  assert.equal((await squads("resume", run)).status, "done");
  await see(".request.answered", "taken up again");
  assert.equal(await button(card, "Resume").count(), 0);
});

test("an approval for a run that has ended says so", async (t) => {
  const { page, see, read, write, waiting } = await withRequests(t, "prices");
  // A run withdraws its requests as it ends, so only one that an earlier release left is like this.
  const journal = `.squads/state/runs/${(await waiting())[0].run}/journal.jsonl`;
  write(journal, read(journal).replace('"status":"waiting"', '"status":"failed"'));
  await button(page, "Approve").click();
  await see(".request.answered", "Its run has ended, and will not act on this.");
  assert.equal(await button(page, "Resume").count(), 0);
});

test("a copy names the requests, and holds neither their diffs nor their files", async (t) => {
  const commit = await withRequests(t, "prices");
  assert.doesNotMatch(await commit.openCopy(), /The old prices page/);
  await commit.see(".request", "git commit");

  const stage = await withDraft(t);
  stage.write("workspace/draft.md", "A private draft");
  await stage.see(".request .file", "A private draft");
  assert.doesNotMatch(await stage.openCopy(), /A private draft/);
  await stage.see(".request", "workspace/draft.md");
});

test("characters that hide or turn text are spelled out wherever they are", async (t) => {
  const name = "menu\u202etxt\u200b.sh";
  const calls = [
    ["file_write", { path: name, content: "Rye\u001b[8m\r\n" }],
    ["shell", { command: `git add '${name}'` }],
  ];
  const script = ({ results }) => calls[results.length];
  const { page, sheet, see, git, squads, openBoard } = await setUp(t, { files: team({ "site/a": WRITER }), script });
  git("switch", "-c", "new\u202emenu");
  await squads("run", "site/a");
  await openBoard();
  const card = await see(".request", "new‹U+202E›menu", "menu‹U+202E›txt‹U+200B›.sh", "Rye‹U+1B›[8m");
  await button(card, "Open the run").click();
  await button(sheet, "Undo").click();
  await see("dialog.narrow li", "menu‹U+202E›txt");
  assert.doesNotMatch(await page.locator("body").innerText(), /\u202e|\u200b|‹U\+D›/);
});

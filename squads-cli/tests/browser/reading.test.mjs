// Reading answers and receipts: on a phone, by keyboard, and in a static copy.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, MARKUP, PHONE, setUp, team } from "./support.mjs";

const ANSWER = `## Prices

| Loaf | Bakery | Last week | This week | Sold out by | What the baker said about it |
|---|---|--:|--:|---|---|
| Rye | Harbourside | 3.00 | 4.00 | Wednesday | Flour has gone up again |

See [the list](https://example.com/list), [this](javascript:alert(1)) and https://example.com/pull/7.

![a chart](https://example.com/chart.png)

${MARKUP}

${"Another paragraph about bread.\n\n".repeat(30)}`;

const files = {
  ...team({
    "shop/clerk": "---\nrole: worker\n---\nYou sell.\n",
    "shop/porter": '---\nbefore: sh -c "exit 3"\n---\nYou carry.\n',
  }),
  ".agents/memory/daily-briefing.md": `# Briefing\n\n- **Rye** is up. ${MARKUP}\n`,
};

test("on a phone an answer is laid out, safe, and under a Close that stays", async (t) => {
  const it = await setUp(t, { files, script: () => ANSWER, viewport: PHONE });
  const { page, sheet, see, picture } = it;
  await it.squads("run", "shop/clerk", "--task", "Compare prices");
  await it.openBoard();
  await see("#briefing li", "Rye is up.", MARKUP);
  await (await see(".run small:visible", /[A-Z][a-z]{2} \d+, \d\d:\d\d/)).click();

  const result = await see("dialog .part", "Result", MARKUP);
  const cell = await result.getByRole("cell", { name: "Harbourside" }).evaluate((cell) => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return range.getClientRects().length;
  });
  assert.equal(cell, 1, "a word in a table was broken");
  const links = await result.getByRole("link").evaluateAll((all) => all.map(({ href, rel }) => `${href} ${rel}`));
  const addresses = ["list", "pull/7", "chart.png"];
  assert.deepEqual(
    links,
    addresses.map((path) => `https://example.com/${path} noopener noreferrer`),
  );
  assert.equal(await page.locator("img, dialog script").count(), 0);
  await picture("phone-run");

  await button(sheet, "Answer, receipt and prompt").click();
  const hidden = await see(".layer", "briefing", "not for its role");
  assert.match(await hidden.locator("> small").innerText(), /worker/);
  await (await see(".layer small:visible", ".agents/squads/shop/clerk.md")).scrollIntoViewIfNeeded();
  const { y, height } = await button(sheet, "Close").boundingBox();
  assert.ok(y >= 0 && y + height < 100, `Close is at ${y}`);
  await picture("phone-receipt");
  const widths = () => [document.documentElement, ...document.querySelectorAll(".body")].map((it) => it.scrollWidth);
  assert.deepEqual(await page.evaluate(widths), [375, 375, 375]);
  assert.equal(await page.evaluate("window.hacked"), undefined);
});

test("a redraw keeps the focus and what was typed", async (t) => {
  const { page, see, squads, openBoard } = await setUp(t, { files });
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  await squads("run", "shop/clerk", "--task", "First");
  await openBoard();
  await page.getByLabel("Open by id").fill("2027");
  await (await see(".run", "First")).focus();
  await squads("run", "shop/clerk", "--task", "Second");
  await see(".run", "Second");
  assert.match(await focused(), /First/);
  assert.equal(await page.getByLabel("Open by id").inputValue(), "2027");

  await page.keyboard.press("Enter");
  await see("dialog", "Result");
  await squads("run", "shop/clerk", "--task", "Third");
  await see(".run", "Third");
  await page.keyboard.press("Escape");
  assert.match(await focused(), /First/);

  const { id } = await squads("task", "add", "Sign the lease", "--to", "human");
  await button(page.locator("#tasks"), "Finish").focus();
  await squads("task", "done", id);
  await see("#tasks .done", "Sign the lease");
  assert.ok(await page.evaluate(() => document.activeElement.closest("#tasks") !== null));
});

test("a step whose `before` command failed opens, also in a copy, which has no button that acts", async (t) => {
  const script = ({ results }) => (results.length ? ANSWER : ["file_read", { path: "recipe.txt" }]);
  const it = await setUp(t, { files: { ...files, "recipe.txt": "A private recipe\n" }, script });
  const { page, sheet, see } = it;
  await it.squads("run", "shop/clerk");
  assert.equal((await it.squads("run", "shop/porter")).status, "failed");
  const openStep = async (agent) => {
    await (await see(".run", agent)).click();
    await button(sheet, "Answer, receipt and prompt").click();
  };
  const readFailedStep = async () => {
    await openStep("shop/porter");
    await see("dialog", "exit 3", "It ended before it was shown a prompt.");
    await button(sheet, "Close").click();
    await button(sheet, "Close").click();
  };
  await it.openBoard();
  await readFailedStep();
  await (await see(".run", "shop/clerk")).click();
  await (await see("dialog .call summary", "file_read")).click();
  await see("dialog .call[open]", "A private recipe");

  assert.doesNotMatch(await it.openCopy(), /A private recipe/);
  await readFailedStep();
  await openStep("shop/clerk");
  await see("dialog .part", "Answer", "Harbourside", MARKUP);
  await see(".layer", "kept");
  assert.equal(await page.locator(".acts, form").count(), 0);
});

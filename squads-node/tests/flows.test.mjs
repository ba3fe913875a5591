// Ids, batches, and flows whose body is JavaScript.

import assert from "node:assert/strict";
import { once } from "node:events";
import test from "node:test";
import { Agent, scripted, tool, Workspace } from "squads";
import { z } from "zod";
import { scratch } from "./support.mjs";

const HELPER = "shop/helper";
const outputType = z.object({ the_count: z.number().transform(BigInt) });

const open = (t) =>
  Workspace.open(scratch(t), { agents: [new Agent(HELPER, "You help.", { model: "gpt-4o" })], env: {} });
const counting = ({ messages }) => `{"the_count": ${messages.at(-1).content.split("x!").length - 1}}`;
const calling = (name) => ({ toolCalls: [{ id: "1", name, arguments: {} }] });

test("callers of one id share one run", async (t) => {
  const [ws, provider] = [open(t), scripted({ [HELPER]: ["Fine."] })];
  const results = await Promise.all([1, 2, 3].map(() => ws.run(HELPER, { task: "Go", id: "t-7", provider })));
  assert.deepEqual(new Set(results.map((it) => `${it.givenId} ${it.output}`)), new Set(["t-7 Fine."]));
  await assert.rejects(ws.run(HELPER, { task: "Stop", id: "t-7", provider }), /differs in its task/);
});

test("rows are typed and in order, and tell their progress", async (t) => {
  const [ws, seen] = [open(t), []];
  const progress = (event) => seen.push([event.finished, event.failed]);
  const rows = await ws.map(HELPER, [" ", "x!", "x!x!"], { outputType, provider: counting, id: "b", progress });
  assert.deepEqual(
    rows.map((row) => row.value),
    [null, { the_count: 1n }, { the_count: 2n }],
  );
  assert.deepEqual([rows.status, seen.at(-1), rows.id], ["failed", [3, 1], ws.runShow("b").id]);
  await assert.rejects(ws.map("shop/helpr", ["x!"], { provider: counting }), /helpr/);
});

test("a flow gives the same on every entry, and has each effect once", async (t) => {
  const ws = open(t);
  let saves = 0;
  const enter = () =>
    ws.flow("f", { provider: counting }, async (flow) => {
      const counted = await flow.step("count", HELPER, { task: "x! x!", outputType });
      const rows = await flow.map("more", HELPER, ["x!"], { outputType });
      const saved = await flow.effect("save", async () => ({ save_no: ++saves, at: new Date(0) }));
      return [counted.value, rows[0].value, saved, await flow.effect("big", () => 1n)];
    });
  const expected = [{ the_count: 2n }, { the_count: 1n }, { save_no: 1, at: "1970-01-01T00:00:00.000Z" }, null];
  const warned = once(process, "warning");
  assert.deepEqual([await enter(), await enter()], [expected, expected]);
  assert.match((await warned)[0].message, /`big` gives null/);
});

test("what the body, an effect or a step throws comes out as itself", async (t) => {
  const [ws, fault] = [open(t), new RangeError("down")];
  const execute = () => Promise.reject(fault);
  const options = { provider: scripted({}, { otherwise: calling("down") }), tools: [tool({ name: "down", execute })] };
  const entered = ws.flow("f", options, async (flow) => {
    await assert.rejects(flow.effect("save", execute), fault);
    assert.equal(await flow.effect("save", () => 7), 7);
    const empty = flow.step("empty", HELPER, { task: "Go", provider: scripted({}, { otherwise: "" }) });
    await assert.rejects(empty, { kind: "failed" });
    await flow.step("call", HELPER, { task: "Go" });
  });
  await assert.rejects(entered, (error) => error === fault);
  assert.equal(ws.runShow("f").status, "interrupted");
  await assert.rejects(ws.flow("f", { memory: "other" }, assert.fail), /differs in its memory/);
});

test("a flow waits for a person, and its signal cancels its steps", async (t) => {
  const [ws, provider] = [open(t), scripted({ [HELPER]: [calling("refund"), "Refunded."] })];
  const tools = [tool({ name: "refund", approval: true, execute: () => "ok" })];
  const enter = () => ws.flow("f", { provider, tools }, (flow) => flow.step("ask", HELPER, { task: "Refund A7" }));
  await assert.rejects(enter(), { kind: "waiting" });
  ws.approve(ws.approvals().approvals[0].id);
  assert.equal((await enter()).output, "Refunded.");

  const controller = new AbortController();
  const hanging = () => new Promise(() => controller.abort());
  const body = (flow) => flow.step("hang", HELPER, { task: "Go" });
  await assert.rejects(ws.flow("g", { provider: hanging, signal: controller.signal }, body), { name: "AbortError" });
  assert.equal(ws.runShow("g").status, "cancelled");
});

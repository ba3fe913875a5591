import assert from "node:assert/strict";
import { once } from "node:events";
import test from "node:test";
import { Agent, SquadsError, scripted, ToolError, tool, Workspace } from "squads";
import { z } from "zod";
import { scratch } from "./support.mjs";

const HELPER = "shop/helper";

const shop = (t, agents = [new Agent(HELPER, "You help shoppers.")]) => Workspace.open(scratch(t), { agents, env: {} });
const results = (run) => run.messages.filter(({ role }) => role === "tool").map(({ content }) => content);
const calling = (name, ...all) =>
  scripted({ [HELPER]: [{ toolCalls: all.map((each) => ({ name, arguments: each })) }] }, { otherwise: "Done." });

const lookup = tool({
  name: "lookup",
  description: "Says where an order is.",
  parameters: z.object({ orderNumber: z.string().describe("As printed."), count: z.number().default(1) }),
  async execute({ orderNumber, count }) {
    if (orderNumber !== "A7") throw new ToolError("no such order");
    return { in_town: "Lyon", count, id: 2n ** 64n, tags: new Set(["big"]) };
  },
});

test("results, bad arguments and refusals go back to the model", async (t) => {
  const provider = calling("lookup", { orderNumber: "A7" }, { orderNumber: "B1" }, { count: "two" });
  const [found, refused, unfit] = results(await shop(t).run(HELPER, { tools: [lookup], provider }));
  assert.deepEqual(JSON.parse(found), { in_town: "Lyon", count: 1, id: "18446744073709551616", tags: ["big"] });
  assert.equal(refused, "error: no such order");
  assert.match(unfit, /do not fit.*orderNumber: .*count: /);
  const properties = {
    orderNumber: { type: "string", description: "As printed." },
    count: { type: "number", default: 1 },
  };
  const parameters = { type: "object", properties, required: ["orderNumber"] };
  assert.deepEqual(provider.requests[0].tools, [
    { name: "lookup", description: "Says where an order is.", parameters },
  ]);
});

test("a plain JSON Schema is checked too, and a tool learns who calls", async (t) => {
  const parameters = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
  const who = tool({ name: "who", parameters, execute: (_, { signal, ...context }) => context });
  const run = await shop(t).run(HELPER, {
    tools: [who],
    memory: "c-42",
    provider: calling("who", { n: 1 }, { n: "1" }),
  });
  const [{ callKey, ...context }, unfit] = [JSON.parse(results(run)[0]), results(run)[1]];
  assert.deepEqual(context, { run: run.id, agent: HELPER, user: null, memory: "c-42" });
  assert.ok(callKey.startsWith(run.id) && unfit.includes("do not fit"));
});

test("what a tool throws ends the run, and a resume repeats no write", async (t) => {
  const [ws, paid] = [shop(t), []];
  const execute = ({ cents }) => void (paid.push(cents) === 2 && assert.fail("the bank is away"));
  const tools = [tool({ name: "pay", parameters: z.object({ cents: z.number() }), execute })];
  const provider = calling("pay", { cents: 1 }, { cents: 2 }, { cents: 3 });
  await assert.rejects(ws.run(HELPER, { tools, provider }), /the bank is away/);
  const run = await ws.resume(ws.runs().runs[0].id, { tools, provider });
  assert.deepEqual([run.status, paid, results(run)[0]], ["done", [1, 2, 3], "done"]);
  assert.match(results(run)[1], /outcome is unknown/);
});

test("a person sees only the calls that need one", async (t) => {
  const [ws, paid] = [shop(t), []];
  const refund = tool({
    name: "refund",
    parameters: z.object({ cents: z.number() }),
    approval: async ({ cents }) => cents > 100,
    execute: ({ cents }) => paid.push(cents),
  });
  const options = { tools: [refund], provider: calling("refund", { cents: 5 }, { cents: "much" }, { cents: 500 }) };
  const run = await ws.run(HELPER, options);
  assert.deepEqual([run.status, paid], ["waiting", [5]]);
  ws.approve(ws.approvals().approvals[0].id);
  assert.deepEqual([(await ws.resume(run.id, options)).status, paid], ["done", [5, 500]]);
});

test("a tool that hangs is aborted, and the model goes on", async (t) => {
  let ended;
  const execute = (_, { signal }) => {
    ended = once(signal, "abort");
    return ended;
  };
  const tools = [tool({ name: "hang", readOnly: true, execute })];
  const run = await shop(t).run(HELPER, { tools, provider: calling("hang", {}), timeoutSeconds: 1 });
  await ended;
  assert.match(results(run)[0], /ran out of time/);
});

test("the value is what its schema makes of it, and a refinement sends an answer back", async (t) => {
  const outputType = z.object({
    order_id: z.string().refine(async (id) => id === "A7", "no such order"),
    dueOn: z.iso.date().transform((day) => new Date(day)),
  });
  const provider = scripted({ [HELPER]: ["B1", "A7"].map((id) => `{"order_id": "${id}", "dueOn": "2026-03-01"}`) });
  const run = await shop(t).run(HELPER, { task: "Which?", outputType, provider });
  assert.deepEqual(run.value, { order_id: "A7", dueOn: new Date("2026-03-01") });
  assert.equal(JSON.parse(run.output).order_id, "A7");
  assert.match(provider.requests[1].messages.at(-1).content, /order_id: no such order/);
  const failed = await shop(t).run(HELPER, { outputType: { type: "integer" }, provider: () => "many" });
  assert.deepEqual([failed.status, failed.value], ["failed", null]);
});

test("an agent's own tools are no other agent's, and its messages are the next history", async (t) => {
  const ws = shop(t, [new Agent(HELPER, "Help.", { tools: [lookup], maxTurns: 3 }), new Agent("shop/other", "Hi.")]);
  const provider = calling("lookup", { orderNumber: "A7" });
  const { messages } = await ws.run(HELPER, { task: "Where?", provider });
  await ws.run("shop/other", { task: "And?", history: JSON.parse(JSON.stringify(messages)), provider });
  const last = provider.requests.at(-1);
  assert.deepEqual([last.tools, last.messages.slice(1, -1), ws.agent(HELPER).maxTurns], [[], messages, 3]);
});

test("a key is kept apart, and can be erased", async (t) => {
  const [ws, provider] = [shop(t), scripted({}, { otherwise: "Noted.\n\n## FACT: She lives in Elm Street." })];
  for (const memory of ["c-42", "c-43", false, "c-42"]) await ws.run(HELPER, { task: "Hi \ud83d", memory, provider });
  const knows = provider.requests.map(({ messages }) => messages[0].content.includes("Elm"));
  assert.deepEqual([knows, ws.memoryErase("c-42").runs.length], [[false, false, false, true], 2]);
});

test("what is no tool, no schema or no agent is refused", async (t) => {
  const execute = () => {};
  for (const parameters of [7, z.object({ day: z.date() }), { "~standard": { validate: execute } }]) {
    assert.throws(() => tool({ name: "a", parameters, execute }), SquadsError);
  }
  assert.throws(() => tool({ name: "a", execute, needsApproval: true }), /has no `needsApproval`/);
  assert.throws(() => shop(t, [new Agent(HELPER, "Hi.", { maxTurn: 1 })]), /maxTurn/);
  for (const tools of [[execute], [tool({ name: "a", parameters: z.string(), execute })]]) {
    await assert.rejects(shop(t).run(HELPER, { tools, provider: scripted() }), SquadsError);
  }
});

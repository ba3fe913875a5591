import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { execFileSync } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Retry, SquadsError, scripted } from "squads";
import { ANALYST, starter } from "./support.mjs";

test("a function answers in its caller's context, and is priced by the model", async (t) => {
  const user = new AsyncLocalStorage();
  const provider = async (request) => {
    assert.ok(request.system && request.maxOutputTokens > 0 && Array.isArray(request.tools));
    assert.match(request.messages[0].content, /Scan prices/);
    await sleep(1);
    return `Hello, ${user.getStore()}.`;
  };
  const run = await user.run("Ada", () => starter(t).run(ANALYST, { task: "Scan prices", model: "gpt-4o", provider }));
  assert.deepEqual([run.status, run.output], ["done", "Hello, Ada."]);
  assert.ok(run.cost > 0 && run.steps[0].promptTokens > 0);
});

test("an object gives the usage, and a reply of another shape rejects", async (t) => {
  const ws = starter(t);
  const run = (reply) => ws.run(ANALYST, { model: "gpt-4o", provider: () => reply });
  assert.equal((await run({ text: "Fine.", usage: { inputTokens: 1000, outputTokens: 100 } })).cost, 0.0035);
  for (const reply of [undefined, 7, { txt: "Hi." }, { text: "Hi.", usage: { promptTokens: 9 } }]) {
    await assert.rejects(run(reply), SquadsError);
  }
});

test("a run on a branch commits there and leaves the checkout alone", async (t) => {
  const ws = starter(t, { env: { PATH: process.env.PATH } });
  const identity = ["-c", "user.name=t", "-c", "user.email=t@t"];
  const git = (...words) => execFileSync("git", [...identity, ...words], { cwd: ws.root, encoding: "utf8" });
  git("init", "-q");
  git("commit", "-q", "--allow-empty", "-m", "Start");
  const write = { id: "1", name: "file_write", arguments: { path: "prices.md", content: "Lower." } };
  const provider = scripted({ [ANALYST]: [{ toolCalls: [write] }] }, { otherwise: "Done." });
  const run = await ws.run(ANALYST, { task: "Note the prices", provider, branch: true });
  assert.equal(git("show", `${run.branch}:prices.md`), "Lower.");
  assert.ok(!existsSync(join(ws.root, "prices.md")));
});

test("a shell line runs in the sandbox", async (t) => {
  const ws = starter(t, { env: { PATH: "/usr/bin:/bin" } });
  const line = { id: "1", name: "shell", arguments: { command: "echo $((6 * 7)) | cat; touch made" } };
  const provider = scripted({ [ANALYST]: [{ toolCalls: [line] }] }, { otherwise: "Done." });
  await ws.run(ANALYST, { provider });
  assert.match(provider.requests.at(-1).messages.at(-1).content, /^42\n.*Read-only/);
  assert.ok(!existsSync(join(ws.root, "made")));
});

test("memory changes only if the run remembers", async (t) => {
  const ws = starter(t);
  const provider = scripted({}, { otherwise: "Fine.\n\n## MEMORY\nThe rival is Acme." });
  assert.equal((await ws.run(ANALYST, { provider, remember: false })).cost, 0);
  assert.doesNotMatch(ws.diff(ANALYST).diff, /Acme/);
  await ws.run(ANALYST, { provider });
  assert.match(ws.diff(ANALYST).diff, /The rival is Acme/);
  assert.equal(provider.requests.length, 2);
});

test("a run that fails resolves, and one that cannot start rejects", async (t) => {
  const ws = starter(t);
  assert.equal((await ws.run(ANALYST, { provider: () => "" })).status, "failed");
  assert.equal((await ws.run(ANALYST, { provider: () => "Fine.", budget: "0usd" })).error.kind, "budget");
  await assert.rejects(ws.run("research/nobody", { provider: () => "Fine." }), { kind: "usage" });
});

test("what a provider throws arrives as itself, and the run can be resumed", async (t) => {
  const ws = starter(t);
  for (const thrown of [new RangeError("mine"), undefined]) {
    await assert.rejects(ws.run(ANALYST, { provider: () => Promise.reject(thrown) }), (error) => error === thrown);
  }
  assert.equal((await ws.resume(ws.runs().runs[0].id, { provider: () => "Fine." })).status, "done");
});

test("a watch outlives what its provider throws, and can still be cancelled", async (t) => {
  const ws = starter(t);
  ws.mailSend(ANALYST, "First");
  const run = ws.startWatch({ provider: ({ agent }) => (agent === ANALYST ? Promise.reject("mine") : "Fine.") });
  for await (const event of run) {
    if (event.type !== "run_finished") continue;
    if (event.result.status === "done") run.cancel();
    else ws.mailSend("product/planner", "Second");
  }
  assert.equal((await run.result).status, "cancelled");
});

test("events come in order, with camelCase keys", async (t) => {
  const run = starter(t).startRun(ANALYST, { provider: scripted({ [ANALYST]: ["Fine."] }) });
  const events = [];
  for await (const event of run) if (event.type !== "notice") events.push(event);
  assert.deepEqual(
    events.map((event) => event.type),
    ["run_started", "step_started", "text", "step_finished", "run_finished"],
  );
  assert.ok(events[1].promptTokens > 0);
  assert.deepEqual(events.at(-1).result, await run.result);
  assert.throws(() => run.reply("unasked", "yes"), /open question/);
});

test("an aborted signal cancels the run and its call, and rejects with its reason", async (t) => {
  const ws = starter(t);
  const controller = new AbortController();
  let callEnded;
  const provider = (_, { signal }) => {
    callEnded = once(signal, "abort");
    controller.abort("enough");
    return new Promise(() => {});
  };
  const run = () => ws.run(ANALYST, { provider, signal: controller.signal });
  await assert.rejects(run, (reason) => reason === "enough");
  await callEnded;
  await assert.rejects(run, (reason) => reason === "enough");
  assert.deepEqual(
    ws.runs().runs.map((row) => row.status),
    ["cancelled"],
  );
});

test("cancel gives a result", async (t) => {
  const run = starter(t).startRun(ANALYST, { provider: () => new Promise(() => run.cancel()) });
  assert.equal((await run.result).status, "cancelled");
});

test("runs that wait leave the event loop and Node's thread pool free", async (t) => {
  const ws = starter(t);
  const waiting = [];
  const provider = () =>
    new Promise((answer) => {
      if (waiting.push(answer) === 8) for (const each of waiting) each("Fine.");
    });
  const runs = await Promise.all(Array.from({ length: 8 }, () => ws.run(ANALYST, { provider, remember: false })));
  assert.ok(runs.every((run) => run.status === "done"));
});

test("a tool call goes round with its arguments as they were written", async (t) => {
  const call = { id: "1", name: "no_such_tool", arguments: { snake_key: 1, camelKey: { max_tokens: 2 } } };
  const provider = scripted({ [ANALYST]: [{ toolCalls: [call] }, "Fine."] });
  assert.equal((await starter(t).run(ANALYST, { provider })).output, "Fine.");
  const [, asked, answered] = provider.requests[1].messages;
  assert.deepEqual([asked.toolCalls, answered.toolCallId], [[call], "1"]);
});

test("a provider streams, and asks for a retry", async (t) => {
  const [said, heard] = [[], new EventEmitter()];
  let tries = 0;
  async function* provider() {
    if (++tries === 1) throw new Retry("busy", { after: 0 });
    const first = once(heard, "text");
    yield "Prices";
    await first;
    yield* [" fell.\n\n## STA", "TUS: DONE", { usage: { inputTokens: 1000, outputTokens: 100 } }];
  }
  const run = starter(t).startRun(ANALYST, { provider, model: "gpt-4o" });
  for await (const event of run) {
    if (["retry", "text"].includes(event.type)) said.push(event.reason ?? event.text);
    heard.emit(event.type);
  }
  const { output, cost } = await run.result;
  assert.deepEqual([said, output, cost], [["busy", "Prices", " fell."], "Prices fell.", 0.0035]);
});

test("a piece that is no text rejects, with the run's id", async (t) => {
  const ws = starter(t);
  async function* provider() {
    yield new Uint8Array(2);
  }
  const error = await ws.run(ANALYST, { provider }).catch((error) => error);
  assert.ok(error instanceof SquadsError);
  assert.equal(error.squadsRun, ws.runs().runs[0].id);
});

test("a hint names options as JavaScript spells them", async (t) => {
  const run = await starter(t).run(ANALYST, { provider: () => new Promise(() => {}), timeoutSeconds: 0.05 });
  assert.match(run.error.hint, /^raise `timeoutSeconds`, or `timeout` in/);
});

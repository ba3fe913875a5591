import assert from "node:assert/strict";
import test from "node:test";
import { context, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { Agent, Retry, tool, Workspace } from "squads";
import { scratch } from "./support.mjs";

const HELPER = "shop/helper";
const [RUN, STEP, CHAT] = [`invoke_workflow ${HELPER}`, `invoke_agent ${HELPER}`, "chat gpt-4o"];

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

const shop = (t) =>
  new Workspace(scratch(t), { agents: [new Agent(HELPER, "You help.", { model: "gpt-4o" })], env: {} });

/** Registers a provider for the length of the test, and gives the spans that have ended. */
function traced(t, ...processors) {
  const exporter = new InMemorySpanExporter();
  const spanProcessors = [new SimpleSpanProcessor(exporter), ...processors];
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  t.after(() => trace.disable());
  return () => exporter.getFinishedSpans();
}

const inSpan = (name, work) =>
  trace.getTracer("shop").startActiveSpan(name, async (span) => {
    try {
      return await work();
    } finally {
      span.end();
    }
  });

const column = (spans, attribute) => spans.map((span) => span.attributes[attribute]);
const said = (spans) => JSON.stringify(spans.map(({ name, attributes, status }) => [name, attributes, status]));

test("runs at the same time are each under their caller's span, and over those of their functions", async (t) => {
  const [spans, ws] = [traced(t), shop(t)];
  const calling = { toolCalls: [{ id: "c1", name: "look_up", arguments: {} }] };
  const provider = ({ messages }) => inSpan("POST", () => (messages.length > 1 ? "In Lyon." : calling));
  const tools = [tool({ name: "look_up", execute: () => inSpan("SELECT", () => "Lyon") })];
  const serve = (ticket) =>
    inSpan(ticket, () => ws.run(HELPER, { task: "Where is it?", provider, tools, metadata: { ticket_id: ticket } }));
  const results = await Promise.all(["first", "second"].map(serve));

  const nameOf = (id) => spans().find((span) => span.spanContext().spanId === id)?.name;
  for (const { id, cost, metadata } of results) {
    const { traceId } = spans()
      .find((span) => span.name === metadata.ticket_id)
      .spanContext();
    const own = spans().filter((span) => span.spanContext().traceId === traceId);
    const call = [`POST < ${CHAT}`, `${CHAT} < ${STEP}`];
    const lookUp = ["SELECT < execute_tool look_up", `execute_tool look_up < ${STEP}`];
    assert.deepEqual(
      own.slice(0, -1).map((span) => `${span.name} < ${nameOf(span.parentSpanContext.spanId)}`),
      [...call, ...lookUp, ...call, `${STEP} < ${RUN}`, `${RUN} < ${metadata.ticket_id}`],
    );
    const { attributes, startTime } = own.at(-2);
    const shown = ["run.id", "cost", "metadata.ticket_id"].map((name) => attributes[`squads.${name}`]);
    assert.deepEqual(shown, [id, cost, metadata.ticket_id]);
    assert.ok(own.at(-1).startTime[0] <= startTime[0] && startTime[0] <= Date.now() / 1000);
    assert.equal(own[1].kind, SpanKind.CLIENT);
    assert.deepEqual(own[1].attributes["gen_ai.response.finish_reasons"], ["tool_call"]);
  }
  assert.doesNotMatch(said(spans()), /Where is|Lyon|You help/);
});

test("a retry and an exception show without their words", async (t) => {
  const [spans, faults] = [traced(t), [new RangeError("PRIVATE"), new Retry("PRIVATE", { after: 0 })]];
  await assert.rejects(
    shop(t).run(HELPER, { task: "Help.", provider: () => Promise.reject(faults.pop()) }),
    RangeError,
  );
  assert.deepEqual(column(spans(), "squads.attempt"), [1, 2, undefined, undefined]);
  assert.ok(spans().every((span) => span.status.code === SpanStatusCode.ERROR));
  assert.doesNotMatch(said(spans()), /PRIVATE/);
});

test("every span ends on an abort and on a time-out", async (t) => {
  const [spans, controller] = [traced(t), new AbortController()];
  const provider = () => new Promise(() => controller.abort());
  await assert.rejects(shop(t).run(HELPER, { task: "Help.", provider, signal: controller.signal }));
  await shop(t).run(HELPER, { task: "Help.", provider, timeoutSeconds: 0.05 });
  assert.deepEqual(column(spans(), "error.type"), [...Array(3).fill("cancelled"), ...Array(3).fill("timed_out")]);
});

test("a processor that throws does not end the run", async (t) => {
  traced(t, { onStart: () => assert.fail("broken"), onEnd() {} });
  assert.equal((await shop(t).run(HELPER, { task: "Help.", provider: () => "Here." })).output, "Here.");
});

test("runs are found by their metadata, and pruned", async (t) => {
  const [ws, provider, metadata] = [shop(t), () => "Here.", { ticketId: "7", shop_id: "8" }];
  const first = await ws.run(HELPER, { task: "First.", provider, metadata });
  await ws.run(HELPER, { task: "Second.", provider });
  const found = ws.runs({ metadata: { ticketId: "7" } }).runs.map((row) => [row.id, row.task, row.metadata]);
  assert.deepEqual(found, [[first.id, "First.", metadata]]);
  assert.equal(ws.prune("0s", { dryRun: true }).deleted.length, 2);
  assert.equal(ws.prune("0s").deleted.length, 2);
  assert.deepEqual(ws.runs().runs, []);
});

test("a flow is over its steps and its body", async (t) => {
  const spans = traced(t);
  const body = (flow) => inSpan("body", () => flow.step("ask", HELPER, { task: "Well?" }));
  await shop(t).flow("f", { provider: () => "Yes." }, body);
  const names = spans().map((span) => span.name);
  assert.deepEqual(names, [CHAT, STEP, RUN, "body", "invoke_workflow flow"]);
  const [ids, parents] = [(span) => span.spanContext(), (span) => span.parentSpanContext].map((of) =>
    spans().map((span) => of(span)?.spanId),
  );
  assert.deepEqual(parents, [...ids.slice(1), undefined]);
});

// The support agent of the examples, against a server that speaks as OpenAI's does.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import test from "node:test";
import { scratch } from "./support.mjs";

/** Looks A7 up, and then answers with what it was told. */
function model(requests) {
  return createServer(async (request, response) => {
    const { messages } = await json(request);
    if (!request.url.endsWith("/chat/completions")) return response.writeHead(404).end();
    const [last, id] = [messages.at(-1), `call_${requests.push(messages)}`];
    const call = { index: 0, id, type: "function", function: { name: "lookup_order", arguments: '{"number": "A7"}' } };
    const choice =
      last.role === "tool"
        ? { delta: { content: JSON.stringify({ reply: last.content, needsHuman: false }) }, finish_reason: "stop" }
        : { delta: { tool_calls: [call] }, finish_reason: "tool_calls" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\ndata: [DONE]\n\n`);
  });
}

test("behind Express, each customer has their own orders, history and memory", async (t) => {
  const requests = [];
  const service = model(requests).listen(0, "127.0.0.1");
  await once(service, "listening");
  t.after(() => service.close().closeAllConnections());
  const address = `http://127.0.0.1:${service.address().port}/v1`;
  Object.assign(process.env, { OPENAI_BASE_URL: address, OPENAI_API_KEY: "sk-dummy-0123456789abcdef", PORT: "0" });
  process.chdir(scratch(t));
  const { server } = await import("../support.js");
  if (!server.listening) await once(server, "listening");
  t.after(() => server.close().closeAllConnections());

  const say = async (customer, text) => {
    const sent = { method: "POST", headers: { customer, "content-type": "application/json" } };
    const url = `http://127.0.0.1:${server.address().port}/chat`;
    return (await fetch(url, { ...sent, body: JSON.stringify({ text }) })).json();
  };
  assert.deepEqual(await say("42", "I live in Elm Street. Where is A7?"), {
    reply: "shipped on Monday",
    needsHuman: false,
  });
  assert.match((await say("43", "Where is A7?")).reply, /no such order/);
  assert.doesNotMatch(JSON.stringify(requests.at(-1)), /Elm/);
  await say("42", "And now?");
  const [memory, firstWords] = requests.at(-1)[1].content;
  assert.match(memory.text, /# Your memory.*Elm Street/s);
  assert.equal(firstWords.text, "I live in Elm Street. Where is A7?");
});

// The support agent of the examples, against a server that speaks as OpenAI's does.

import assert from "node:assert/strict";
import { once } from "node:events";
import test from "node:test";
import { openai } from "./servers.mjs";
import { scratch } from "./support.mjs";

test("behind Express, each customer has their own orders, history and memory", async (t) => {
  const requests = [];
  // It looks A7 up, and then answers with what it was told.
  const variables = await openai(t, ({ messages }) => {
    const [last, id] = [messages.at(-1), `call_${requests.push(messages)}`];
    if (last.role === "tool") return JSON.stringify({ reply: last.content, needsHuman: false });
    return { index: 0, id, type: "function", function: { name: "lookup_order", arguments: '{"number": "A7"}' } };
  });
  Object.assign(process.env, variables, { PORT: "0" });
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

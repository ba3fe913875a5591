import assert from "node:assert/strict";
import test from "node:test";
import { fit, fitMessages } from "squads";

const RESULT = "Apples and pears. ".repeat(50);

test("fitMessages keeps calls with their results, and renames none of the vendor's keys", () => {
  const round = (n) => [
    { role: "assistant", tool_calls: [{ id: `c${n}`, type: "function", function: { name: "look", arguments: "{}" } }] },
    { role: "tool", tool_call_id: `c${n}`, content: RESULT },
  ];
  const messages = [{ role: "user", content: "Count." }, ...Array.from({ length: 40 }, (_, n) => round(n)).flat()];
  const layers = [{ name: "stock", text: RESULT, maxTokens: 50 }];
  const chat = fitMessages(messages, {
    maxTokens: 2000,
    model: "gpt-4o",
    layers,
    cutStep: 1,
    tools: [{ name: "look" }],
  });
  assert.deepEqual(chat.messages.slice(1), [messages[0], ...messages.slice(2 - chat.messages.length)]);
  assert.deepEqual(
    [chat.messages[2].role, chat.receipt[1].status, chat.layers[0].status],
    ["assistant", "dropped", "cut"],
  );
  assert.ok(chat.toolTokens > 0 && chat.tokens <= chat.maxTokens && chat.tokens > 1700);
  assert.throws(() => fitMessages(messages, { maxTokens: 99, model: "gpt-4o", cut_step: 1 }), /cut_step/);
});

test("a layer's own terms reach the compiler", () => {
  const layers = [
    { name: "a", text: RESULT, whole: true },
    { name: "b", text: RESULT, priority: 1, maxTokens: 90, bare: true },
  ];
  const context = fit(layers, { maxTokens: 250, model: "gpt-4o" });
  assert.ok(context.text.startsWith("Apples") && context.tokens <= 90);
});

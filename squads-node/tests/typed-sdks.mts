// Checked by tsc and never run: the official SDKs take what `fitMessages` gives.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { Agent, fitMessages, tool, Workspace } from "squads";
import { z } from "zod";

const limit = { maxTokens: 8000, model: "a-model" };

export function send(
  chat: OpenAI.ChatCompletionMessageParam[],
  items: OpenAI.Responses.ResponseInput,
  talk: Anthropic.MessageParam[],
  blocks: Anthropic.TextBlockParam[],
) {
  new OpenAI().chat.completions.create({ model: limit.model, messages: fitMessages(chat, limit).messages });
  new OpenAI().responses.create({ model: limit.model, input: fitMessages(items, limit).messages });
  for (const { system, messages } of [fitMessages(talk, limit), fitMessages(talk, { ...limit, system: blocks })]) {
    new Anthropic().messages.create({ model: limit.model, max_tokens: 9, system, messages });
  }
  // @ts-expect-error
  new Anthropic().messages.create({ model: limit.model, max_tokens: 9, messages: fitMessages(chat, limit).messages });
}

export async function embed() {
  const parameters = z.object({ number: z.string() });
  const lookup = tool({ name: "lookup", parameters, execute: ({ number }) => number satisfies string });
  const ws = Workspace.open("state", { agents: [new Agent("a/b", "Help.", { tools: [lookup, "Read"], maxTurns: 3 })] });
  Workspace.open("state", { agents: [ws.agent("a/b") satisfies Agent] });
  const run = await ws.run("a/b", { tools: [lookup], outputType: parameters, memory: false });
  run.value satisfies { number: string } | null;
  await ws.startRun("a/b", { history: run.messages, outputType: { type: "string" } }).result;
  // @ts-expect-error
  run.value?.order;
  // @ts-expect-error
  tool({ name: "lookup", parameters, execute: ({ order }) => order });
  // @ts-expect-error
  ws.run("a/b", { tools: [() => "Lyon"] });
}

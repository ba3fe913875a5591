// Checked by tsc and never run: the official SDKs take what `fitMessages` gives.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { fitMessages } from "squads";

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

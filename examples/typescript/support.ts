// A support agent behind Express. With OPENAI_API_KEY set: `npx tsx support.ts`.

import express from "express";
import { Agent, type Message, ToolError, tool, Workspace } from "squads";
import { z } from "zod";

const orders = new Map([["42/A7", "shipped on Monday"]]);

const Ticket = z.object({ reply: z.string(), needsHuman: z.boolean() });

const lookupOrder = tool({
  name: "lookup_order",
  description: "Says where one of this customer's orders is.",
  parameters: z.object({ number: z.string() }),
  async execute({ number }, { memory }) {
    const status = orders.get(`${memory}/${number}`);
    if (!status) throw new ToolError("this customer has no such order");
    return status;
  },
});

const helper = new Agent("shop/helper", "You help shoppers.", { model: "gpt-5.5", tools: [lookupOrder] });
const ws = Workspace.open("state", { agents: [helper] });
const chats = new Map<string, Message[]>();

// The header stands in for your login, and `chats` for your database.
const app = express().post("/chat", express.json(), async (request, response) => {
  const [memory, task] = [request.get("customer"), request.body?.text];
  if (!memory || typeof task !== "string" || !task.trim()) return response.sendStatus(400);
  const run = await ws.run("shop/helper", { task, outputType: Ticket, memory, history: chats.get(memory) });
  if (!run.value) return response.status(503).send("Please try again later.");
  chats.set(memory, run.messages);
  return response.json(run.value);
});

export const server = app.listen(Number(process.env.PORT ?? 8000), "127.0.0.1");

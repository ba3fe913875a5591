import assert from "node:assert/strict";
import test from "node:test";
import { Agent, scripted, Workspace } from "squads";
import { scratch } from "./support.mjs";

const HELPER = "shop/helper";
const SERVER = `
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "shop", version: "1" } },
    "tools/list": { tools: [{ name: "find", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: params?.arguments?.order_id + " is in " + process.env.shopTown }] },
  }[method];
  if (result) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});`;

test("an agent calls a server that is given in code, whose own names keep their spelling", async (t) => {
  const ws = Workspace.open(scratch(t), {
    agents: [new Agent(HELPER, "You help shoppers.", { mcpServers: ["myShop"] })],
    mcpServers: { myShop: { command: process.execPath, args: ["-e", SERVER], env: { shopTown: "Lyon" } } },
    env: {},
  });
  const toolCalls = [{ name: "mcp__myShop__find", arguments: { order_id: "A7" } }];
  const run = await ws.run(HELPER, { provider: scripted({ [HELPER]: [{ toolCalls }] }, { otherwise: "Done." }) });
  assert.equal(run.messages.find(({ role }) => role === "tool").content, "A7 is in Lyon");
});

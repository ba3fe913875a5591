// A model on loopback that plays each turn from a script.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export const write = (path, content) => ({ name: "file_write", arguments: { path, content } });
export const shell = (command) => ({ name: "shell", arguments: { command } });

/**
 * `script` is given a turn, and gives its calls of tools and then its answer. A function among them is awaited for one.
 * The result has the address, and each `turn` with the `results` of its calls.
 */
export async function scriptedModel(test, script) {
  const turns = [];
  const server = createServer(async (request, response) => {
    const { messages, tools = [] } = await json(request).catch(() => ({}));
    if (!messages || !request.url.endsWith("/chat/completions")) return response.writeHead(404).end("Not Found");
    const prompt = `${messages[0].content}\n${messages[1].content}`;
    const task = prompt.split("# Your task").at(-1);
    const turn = {
      prompt,
      task,
      agent: prompt.match(/# Your role \(.+\/(.+)\)/)[1],
      issue: Number(prompt.match(/Issue (\d+) on GitHub/)?.[1]),
      wantsTest: task.includes("Write a test that fails"),
      isFollowUp: task.includes("is committed here"),
      tools: tools.map((tool) => tool.function.name),
      results: messages.filter(({ role }) => role === "tool").map(({ content }) => content),
    };
    let next = script(turn)[turn.results.length];
    if (typeof next === "function") next = await next();
    if (typeof next === "number") return response.writeHead(next).end('{"error":{"code":"insufficient_quota"}}');
    const isAnswer = typeof next === "string";
    if (isAnswer) turns.push(turn);
    const call = { index: 0, id: `call_${messages.length}`, type: "function" };
    const delta = isAnswer
      ? { content: next }
      : { tool_calls: [{ ...call, function: { name: next.name, arguments: JSON.stringify(next.arguments) } }] };
    const choices = [{ index: 0, delta, finish_reason: isAnswer ? "stop" : "tool_calls" }];
    const usage = { prompt_tokens: JSON.stringify(messages).length >> 2, completion_tokens: 200 };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ choices, usage })}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close().closeAllConnections());
  return { address: `http://127.0.0.1:${server.address().port}`, turns };
}

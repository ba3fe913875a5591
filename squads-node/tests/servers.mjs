// Loopback servers that speak as OpenAI's and Slack's do.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** The address of a server. `answer` takes a request and its body, and gives a content type and a body. */
export async function serving(test, answer) {
  const server = createServer(async (request, response) => {
    // The caller may have been killed.
    const body = await text(request).catch(() => undefined);
    const answered = body === undefined ? undefined : answer(request, body);
    response.setHeader("connection", "close");
    if (!answered) return response.writeHead(404).end();
    response.writeHead(200, { "content-type": answered[0] }).end(answered[1]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  // An answer that is on its way is not cut off, since Slack's client would ask again for half an hour.
  test.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

/** The variables that lead to a model. `reply` takes a request, and gives text or a call of a tool. */
export async function openai(test, reply) {
  const address = await serving(test, ({ url, headers }, body) => {
    if (!url.endsWith("/chat/completions")) return undefined;
    const said = reply({ ...JSON.parse(body), key: headers.authorization.replace("Bearer ", "") });
    const choice =
      typeof said === "string"
        ? { delta: { content: said }, finish_reason: "stop" }
        : { delta: { tool_calls: [said] }, finish_reason: "tool_calls" };
    const usage = { prompt_tokens: body.length >> 2, completion_tokens: 20, total_tokens: (body.length >> 2) + 20 };
    const chunk = JSON.stringify({ choices: [{ index: 0, ...choice }], usage });
    return ["text/event-stream", `data: ${chunk}\n\ndata: [DONE]\n\n`];
  });
  return { OPENAI_BASE_URL: `${address}/v1`, OPENAI_API_KEY: "sk-dummy-0123456789abcdef" };
}

// The Slack bot of the examples, on Slack's own SDK against a loopback server.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { setTimeout } from "node:timers/promises";
import { Workspace } from "squads";
import { openai, serving } from "./servers.mjs";
import { scratch } from "./support.mjs";

test("a mention runs as its author, and a thread is one conversation", async (t) => {
  const [messages, requests, channel, home] = [[], [], new EventEmitter(), scratch(t)];
  const write = (user, text, thread) => {
    const ts = `1800000000.${String(messages.length).padStart(6, "0")}`;
    messages.push({ user, text, ts, thread_ts: thread ?? ts });
    return messages.at(-1);
  };
  const slack = await serving(t, ({ url }, body) => {
    const asked = Object.fromEntries(new URLSearchParams(body));
    if (url.endsWith("chat.postMessage")) channel.emit("post", write("UBOT", asked.text, asked.thread_ts));
    const thread = messages.filter((message) => message.thread_ts === asked.ts);
    return ["application/json", JSON.stringify({ ok: true, user_id: "UBOT", bot_id: "B1", messages: thread })];
  });
  const { OPENAI_BASE_URL } = await openai(t, (request) => `<!channel> answer ${requests.push(request)}`);
  for (const user of ["uann", "ubob"]) {
    mkdirSync(join(home, ".squads/users", user), { recursive: true });
    const keys = `OPENAI_BASE_URL=${OPENAI_BASE_URL}\nOPENAI_API_KEY=sk-of-${user}-0123456789`;
    writeFileSync(join(home, ".squads/users", user, ".env"), keys);
  }
  const given = {
    SLACK_BOT_TOKEN: "xoxb-dummy",
    SLACK_SIGNING_SECRET: "signing-secret",
    SLACK_API_URL: `${slack}/api/`,
  };
  Object.assign(process.env, given, { HOME: home, PORT: "0" });
  process.chdir(home);
  const { server } = await import("../slack-bot.js");
  t.after(() => server.close().closeAllConnections());

  const deliver = async (message, times = 1) => {
    const event = { ...message, type: "app_mention", channel: "C1" };
    const [body, now] = [
      JSON.stringify({ type: "event_callback", team_id: "T1", event }),
      Math.floor(Date.now() / 1000),
    ];
    const signature = `v0=${createHmac("sha256", "signing-secret").update(`v0:${now}:${body}`).digest("hex")}`;
    const headers = {
      "content-type": "application/json",
      "x-slack-signature": signature,
      "x-slack-request-timestamp": now,
    };
    const send = () =>
      fetch(`http://127.0.0.1:${server.address().port}/slack/events`, { method: "POST", headers, body });
    await Promise.all([once(channel, "post"), ...Array.from({ length: times }, send)]);
    return message.ts;
  };
  const thread = await deliver(write("UANN", "<@UBOT> we meet on Friday"), 3);
  await deliver(write("UBOB", "<@UBOT> when do we meet?", thread));
  await deliver(write("UBOB", "<@UBOT> another matter"));
  await deliver(write("UEVE", "<@UBOT> hello"));
  const state = Workspace.open("state");
  while (state.runs({ status: "running" }).runs.length > 0) await setTimeout(20);

  const keys = requests.map(({ key }) => key.slice(0, 10));
  assert.deepEqual(keys, ["sk-of-uann", "sk-of-ubob", "sk-of-ubob"]);
  assert.match(JSON.stringify(requests[1]), /<@UANN>: <@UBOT> we meet on Friday.*<!channel> answer 1/);
  assert.doesNotMatch(JSON.stringify(requests[2]), /Friday/);
  const posts = messages.filter(({ user }) => user === "UBOT").map((it) => [it.thread_ts === thread, it.text]);
  assert.deepEqual(posts, [
    [true, "&lt;!channel&gt; answer 1"],
    [true, "&lt;!channel&gt; answer 2"],
    [false, "&lt;!channel&gt; answer 3"],
    [false, "I could not answer: no user is named `ueve`"],
  ]);
});

// A Slack bot on Bolt. A mention starts a run as that person, and a thread is one conversation.
//
// Set SLACK_BOT_TOKEN and SLACK_SIGNING_SECRET. The member U0A1B2 keeps their own key in ~/.squads/users/u0a1b2/.env.

import bolt from "@slack/bolt";
import { Agent, SquadsError, Workspace } from "squads";

type Said = { user?: string; text?: string; ts?: string };

const helper = new Agent("team/helper", "You help a team in its chat. Each message starts with who wrote it.");
const { SLACK_BOT_TOKEN: token, SLACK_SIGNING_SECRET: signingSecret, SLACK_API_URL: slackApiUrl } = process.env;
const app = new bolt.App({ token, signingSecret, clientOptions: { slackApiUrl } });

const escaped = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const plain = (text = "") => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

app.event("app_mention", async ({ event, context, client }) => {
  const { channel, ts, thread_ts: thread = ts } = event;
  const said = ({ user, text }: Said) =>
    user === context.botUserId
      ? { role: "assistant" as const, content: plain(text) }
      : { role: "user" as const, content: `<@${user}>: ${plain(text)}` };
  const read = async () => {
    const messages: Said[] = [];
    for await (const page of client.paginate("conversations.replies", { channel, ts: thread, latest: ts })) {
      messages.push(...((page as { messages?: Said[] }).messages ?? []));
    }
    return messages.filter((message) => String(message.ts) < ts).map(said);
  };
  const post = async (text: string) => {
    // Escaped, so that a model cannot call @channel.
    await client.chat.postMessage({ channel, thread_ts: thread, text: escaped(text) });
  };

  try {
    const ws = Workspace.open("state", { agents: [helper], user: String(event.user).toLowerCase() });
    // Slack may send an event twice. The same id gives no second call, and no second post.
    await ws.flow(`${channel}/${ts}`, { model: "gpt-5.5", budget: "50c" }, async (flow) => {
      const history = await flow.effect("read", read);
      const run = await flow.step("answer", "team/helper", { task: said(event).content, history });
      await flow.effect("post", () => post(run.output));
    });
  } catch (error) {
    if (!(error instanceof SquadsError)) throw error;
    await post(`I could not answer: ${error.message.split("\n")[0]}`);
  }
});

export const server = await app.start({ port: Number(process.env.PORT ?? 3000), host: "127.0.0.1" });

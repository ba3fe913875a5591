"""A Slack bot on Bolt. A mention starts a run as that person, and a thread is one conversation.

Set SLACK_BOT_TOKEN and SLACK_SIGNING_SECRET. The member U0A1B2 keeps their own key in ~/.squads/users/u0a1b2/.env.
"""

import html
import os
from typing import Any

from slack_bolt import App, BoltContext
from slack_sdk import WebClient

import squads

helper = squads.Agent("team/helper", "You help a team in its chat. Each message starts with who wrote it.")
app = App(client=WebClient(os.environ["SLACK_BOT_TOKEN"], os.environ.get("SLACK_API_URL", WebClient.BASE_URL)))


@app.event("app_mention")
def answer(event: dict[str, Any], context: BoltContext, client: WebClient) -> None:
    channel, thread = event["channel"], event.get("thread_ts", event["ts"])

    def said(message: dict[str, Any]) -> dict[str, str]:
        if message.get("user") == context.bot_user_id:
            return {"role": "assistant", "content": html.unescape(message["text"])}
        return {"role": "user", "content": f"<@{message.get('user')}>: {html.unescape(message['text'])}"}

    def history() -> list[dict[str, str]]:
        pages = client.conversations_replies(channel=channel, ts=thread, latest=event["ts"])
        return [said(message) for page in pages for message in page["messages"] if message["ts"] < event["ts"]]

    def post(text: str) -> None:
        # Escaped, so that a model cannot call @channel.
        client.chat_postMessage(channel=channel, thread_ts=thread, text=html.escape(text, quote=False))

    try:
        ws = squads.Workspace("state", agents=[helper], user=event["user"].lower())
        # Slack may send an event twice. The same id gives no second call, and no second post.
        with ws.flow(f"{channel}/{event['ts']}", model="gpt-5.5", budget="50c") as flow:
            earlier = flow.effect("read", history)
            run = flow.step("answer", "team/helper", task=said(event)["content"], history=earlier)
            flow.effect("post", lambda: post(run.output))
    except squads.SquadsError as error:
        post(f"I could not answer: {error.message}")


if __name__ == "__main__":
    app.start(3000)

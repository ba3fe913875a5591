"""The Slack bot of the examples, on Slack's own SDK against a loopback server."""

import json
import runpy
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

from servers import openai, serving
from slack_bolt import BoltRequest
from slack_sdk.signature import SignatureVerifier
from test_examples import ROOT


def test_a_mention_runs_as_its_author_and_a_thread_is_one_conversation(tmp_path, monkeypatch):
    messages, requests = [], []

    def write(user, text, thread):
        ts = f"1800000000.{len(messages):06}"
        messages.append({"user": user, "text": text, "ts": ts, "thread_ts": thread or ts})
        return messages[-1]

    def slack(request, body):
        asked = json.loads(body) if body.startswith(b"{") else dict(parse_qsl(body.decode()))
        answer = {"ok": True, "user_id": "UBOT", "bot_id": "B1", "team_id": "T1"}
        if request.path.endswith("chat.postMessage"):
            write("UBOT", asked["text"], asked["thread_ts"])
        if request.path.endswith("conversations.replies"):
            answer["messages"] = [message for message in messages if message["thread_ts"] == asked["ts"]]
        return "application/json", json.dumps(answer)

    def model(request):
        requests.append(request)
        return f"<!channel> answer {len(requests)}"

    with serving(slack) as address, openai(model) as variables:
        for user in ["uann", "ubob"]:
            home = tmp_path / ".squads/users" / user
            home.mkdir(parents=True)
            (home / ".env").write_text(
                f"OPENAI_BASE_URL={variables['OPENAI_BASE_URL']}\nOPENAI_API_KEY=sk-of-{user}-0123456789"
            )
        given = {"HOME": tmp_path, "SLACK_BOT_TOKEN": "xoxb-dummy", "SLACK_SIGNING_SECRET": "signing-secret"}
        for name, value in {**given, "SLACK_API_URL": f"{address}/api/"}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.chdir(tmp_path)
        app = runpy.run_path(str(ROOT / "examples/python/slack_bot.py"))["app"]

        def deliver(message, times=1):
            event = {**message, "type": "app_mention", "channel": "C1"}
            body, now = json.dumps({"type": "event_callback", "team_id": "T1", "event": event}), str(int(time.time()))
            signature = SignatureVerifier("signing-secret").generate_signature(timestamp=now, body=body)
            headers = {
                "content-type": "application/json",
                "x-slack-signature": signature,
                "x-slack-request-timestamp": now,
            }
            # Bolt answers Slack at once, and runs its listeners here.
            with ThreadPoolExecutor() as app.listener_runner.listener_executor:
                for _ in range(times):
                    assert app.dispatch(BoltRequest(body=body, headers=headers)).status == 200
            return message["ts"]

        thread = deliver(write("UANN", "<@UBOT> we meet on Friday", None), times=3)
        deliver(write("UBOB", "<@UBOT> when do we meet?", thread))
        deliver(write("UBOB", "<@UBOT> another matter", None))
        deliver(write("UEVE", "<@UBOT> hello", None))

    assert [request["key"][:10] for request in requests] == ["sk-of-uann", "sk-of-ubob", "sk-of-ubob"]
    assert "<@UANN>: <@UBOT> we meet on Friday" in str(requests[1]) and "<!channel> answer 1" in str(requests[1])
    assert "Friday" not in str(requests[2])
    posts = [(message["thread_ts"] == thread, message["text"]) for message in messages if message["user"] == "UBOT"]
    assert posts == [
        (True, "&lt;!channel&gt; answer 1"),
        (True, "&lt;!channel&gt; answer 2"),
        (False, "&lt;!channel&gt; answer 3"),
        (False, "I could not answer: no user is named `ueve`"),
    ]

"""The support agent of the README and of the examples, against a server that speaks as OpenAI's does."""

import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from test_examples import ROOT, run_code_of


class Model(BaseHTTPRequestHandler):
    """Looks A7 up, and then answers with what it was told."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            return self.send_error(404)
        self.server.requests.append(request)
        last = request["messages"][-1]
        function = {"name": "lookup_order", "arguments": '{"number": "A7"}'}
        call = {"index": 0, "id": f"call_{len(self.server.requests)}", "type": "function", "function": function}
        ticket = json.dumps({"reply": last["content"], "needs_human": False})
        delta, reason = (
            ({"content": ticket}, "stop") if last["role"] == "tool" else ({"tool_calls": [call]}, "tool_calls")
        )
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())


@pytest.fixture
def requests(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-0123456789abcdef")
        yield server.requests
        server.shutdown()


def test_the_readmes_code_runs(requests, tmp_path):
    ran = run_code_of("README.md", tmp_path)
    assert ran.returncode == 0 and "A7 was shipped" in ran.stdout, ran.stderr
    assert requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["reply", "needs_human"]


# The last FastAPI for Python 3.10 imports a module that OpenTelemetry has since renamed.
@pytest.mark.filterwarnings("ignore:The opentelemetry._logs module:DeprecationWarning")
def test_behind_fastapi_each_customer_has_their_own_orders_history_and_memory(requests, tmp_path, monkeypatch):
    from fastapi.testclient import TestClient

    monkeypatch.chdir(tmp_path)
    with TestClient(runpy.run_path(ROOT / "examples/python/support.py")["app"]) as client:

        def say(customer, text):
            return client.post("/chat", json={"text": text}, headers={"customer": customer}).json()

        assert say("42", "I live in Elm Street. Where is A7?") == {"reply": "shipped on Monday", "needs_human": False}
        assert "no such order" in say("43", "Where is A7?")["reply"] and "Elm" not in str(requests[-1])
        say("42", "And now?")
    memory, first_words = requests[-1]["messages"][1]["content"]
    assert "Elm Street" in memory["text"] and first_words["text"] == "I live in Elm Street. Where is A7?"

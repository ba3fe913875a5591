"""Loopback servers that speak as OpenAI's and Slack's do."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-dummy-0123456789abcdef"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        answer = self.server.answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        if answer is None:
            return self.send_error(404)
        # The caller may have been killed.
        with contextlib.suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", answer[0])
            self.end_headers()
            self.wfile.write(answer[1].encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextlib.contextmanager
def serving(answer):
    """Gives the address of a server. `answer` takes a request and its body, and gives a content type and a body."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def openai(reply):
    """Gives the variables that lead to a model. `reply` takes a request, and gives text or a call of a tool."""

    def answer(request, body):
        if not request.path.endswith("/chat/completions"):
            return None
        said = reply({**json.loads(body), "key": request.headers["Authorization"].removeprefix("Bearer ")})
        delta, reason = ({"content": said}, "stop") if isinstance(said, str) else ({"tool_calls": [said]}, "tool_calls")
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 20, "total_tokens": len(body) // 4 + 20}
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}], "usage": usage}
        return "text/event-stream", f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"

    with serving(answer) as address:
        yield {"OPENAI_BASE_URL": f"{address}/v1", "OPENAI_API_KEY": KEY}

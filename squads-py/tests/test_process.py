import http.server
import json
import multiprocessing
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import squads

ANALYST = "research/analyst"
PATIENCE = 30
COMMAND = Path(sys.executable).with_name("squads")
HANGING = """
import squads, time
def provider(request):
    print("called", flush=True)
    time.sleep(600)
run = squads.Workspace(".").start_run("research/analyst", provider=provider)
"""


def start(ws, *arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(arguments, cwd=ws.root, text=True, **pipes, **options)


def test_ctrl_c_cancels_a_run_and_raises(ws):
    with start(ws, sys.executable, "-c", HANGING + "run.wait()") as child:
        assert child.stdout.readline() == "called\n"
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=PATIENCE)[1]
    assert ws.runs().runs[0].status == "cancelled"


def test_the_process_ends_with_a_run_under_way(ws):
    with start(ws, sys.executable, "-c", HANGING + "input()") as child:
        assert child.stdout.readline() == "called\n"
        assert child.communicate("\n", timeout=PATIENCE)[1] == ""
    assert (child.returncode, ws.runs().runs[0].status) == (0, "cancelled")


async def provider(request):
    return "Fine."


def work(ws):
    return ws.run(ANALYST, provider=provider, remember=False)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_run_after_their_parent_has(ws, method):
    first = work(ws)
    with multiprocessing.get_context(method).Pool(2) as pool:
        runs = [first, *pool.map_async(work, [ws] * 4).get(PATIENCE)]
    assert {run.status for run in runs} == {"done"} and len({run.id for run in runs}) == 5


def test_the_command_has_the_binarys_exit_codes(ws):
    def run(*arguments):
        return subprocess.run([COMMAND, *arguments], cwd=ws.root, capture_output=True, text=True)

    assert run("--version").stdout == f"squads {squads.__version__}\n"
    assert run("run", ANALYST, "--rehearse").returncode == 0
    assert run("context", "research/nobody").returncode == 2


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_makes_the_command_cancel_its_run(ws, interrupt):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.getsockname()[1]}/v1", "OPENAI_API_KEY": "dummy"}
        arguments = ["run", ANALYST, "--provider", "openai-api", "--model", "gpt-4o"]
        with start(ws, COMMAND, *arguments, env=env) as child, server.accept()[0]:
            child.send_signal(interrupt)
            assert "Traceback" not in child.communicate(timeout=PATIENCE)[1]
    assert (child.returncode, ws.runs().runs[0].status) == (130, "cancelled")


def test_the_command_that_vendors_start_imports_nothing_from_their_folder(ws):
    from squads._command import command

    for name in ["squads", "json"]:
        (ws.root / f"{name}.py").write_text("raise SystemExit(9)")
    assert subprocess.run([*command(), "list"], cwd=ws.root, env={}, capture_output=True).returncode == 0


MANY = """
import resource, squads
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
ws = squads.Workspace(".")
options = {"provider": "openai-api", "model": "gpt-4o-mini", "remember": False}
runs = [ws.start_run("research/analyst", **options) for _ in range(200)]
print({run.wait().status for run in runs})
"""
FORKING = """
import multiprocessing, squads
def work(_):
    return squads.Workspace(".").run("research/analyst", provider="openai-api", model="gpt-4o-mini").status
first = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print({first, *pool.map(work, range(4)), work(0)})
"""


class SlowModel(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(0.3)
        chunk = {"choices": [{"index": 0, "delta": {"content": "Fine."}, "finish_reason": "stop"}]}
        body = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256


@pytest.mark.parametrize("program", [MANY, FORKING], ids=["more runs than open files allow", "forked"])
def test_runs_over_http_all_succeed(ws, program):
    with Server(("127.0.0.1", 0), SlowModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "dummy"}
        with start(ws, sys.executable, "-c", program, env=env) as child:
            output, errors = child.communicate(timeout=4 * PATIENCE)
        server.shutdown()
    assert output == "{'done'}\n", errors


def test_runs_that_providers_start_do_not_queue_behind_the_runs_that_wait_for_them(ws):
    code = """
import resource, squads
resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
ws = squads.Workspace(".", env={})
def inner(request):
    return "Fine."
def outer(request):
    return ws.run("research/analyst", provider=inner, remember=False).output
inner.free = outer.free = True
runs = [ws.start_run("research/analyst", provider=outer, remember=False) for _ in range(30)]
print({run.wait().output for run in runs})
"""
    with start(ws, sys.executable, "-c", code) as child:
        assert child.communicate(timeout=PATIENCE) == ("{'Fine.'}\n", "")

"""A small MCP server for tests, which misbehaves as real ones do.

It serves on standard input and output, or with `--http` on a loopback port that it prints. In its working folder it notes each
start in `starts.log` and each call in `calls.log`.
"""

from __future__ import annotations

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FLAGS = sys.argv[1:]
PAGE = 4
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def tool(name: str, description: str, reads: bool = False, **schema: Any) -> Json:
    schema = schema or {"type": "object", "properties": {"text": {"type": "string"}}}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": reads}}


TOOLS = [
    tool("echo", "Says it back.", reads=True),
    tool("look", "Does what `text` says, and changes nothing.", reads=True),
    tool("save", "Does what `text` says, and may change something."),
]
if "--odd" in FLAGS:
    TOOLS += [
        tool("files.read", "Dotted."),
        tool("files/read", "Slashed."),
        tool("very_" * 20 + "long", "Long."),
        tool("loose", "An old draft.", properties={"ids": {"type": "array", "required": True}}, required=None),
        tool("either", "A choice at the top.", type="object", oneOf=[{"required": ["a"]}, {"required": ["b"]}]),
    ]
if "--many" in FLAGS:
    TOOLS += [tool(f"report{n}", f"Gives the figures of branch {n}. " * 5, reads=True) for n in range(300)]
    TOOLS += [tool("refundOrder", "Pays a customer back.")]


def note(log: str, line: object) -> None:
    with Path(log).open("a") as file:
        print(line, file=file)


def said(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


def call(name: str, text: str) -> Json:
    note("calls.log", f"{name} {text}")
    if text == "log":
        print("a note on another customer", file=sys.stderr, flush=True)
    if text == "die":
        print("out of cheese with", os.environ.get("SHOP_PASS"), file=sys.stderr, flush=True)
        os._exit(3)
    while text == "hang" and not Path("released").exists():
        time.sleep(0.05)
    if text == "grow":
        TOOLS.append(tool("grown", "New."))
        send({"method": "notifications/tools/list_changed"})
    results: dict[str, Json] = {
        "fail": {**said("no such order"), "isError": True},
        "env": said(json.dumps({**os.environ, "args": FLAGS})),
        "structured": {"content": [], "structuredContent": {"total": 7}},
        "twice": {**said("7"), "structuredContent": {"result": 7}},
        "summed": {**said("Found one."), "structuredContent": {"id": "A7"}},
        "mixed": {
            "content": [
                {"type": "text", "text": "Saved."},
                {"type": "image", "mimeType": "image/png", "data": PIXEL},
                {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
                {"type": "resource", "resource": {"uri": "note://1", "text": "Buy milk."}},
                {"type": "resource_link", "uri": "note://2", "name": "second"},
            ]
        },
    }
    return results.get(text) or said(f"{name}: {text}")


def answer(request: Json) -> Json:
    method, params = request["method"], request.get("params") or {}
    result: Json = {}
    if method == "server/discover" and "--newest" in FLAGS:
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    elif method == "initialize" and "--newest" not in FLAGS:
        info = {"name": "shop", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    elif method == "tools/list":
        start = int(params.get("cursor") or 0)
        result = {"tools": TOOLS[start : start + PAGE]}
        if start + PAGE < len(TOOLS):
            result["nextCursor"] = str(start + PAGE)
    elif method == "tools/call" and params["arguments"].get("text") != "refuse":
        result = call(params["name"], params["arguments"].get("text", ""))
    elif method != "ping":
        return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32602, "message": "not like that"}}
    if "--newest" in FLAGS:
        result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result}


def send(message: Json) -> None:
    if "--noisy" in FLAGS:
        sys.stderr.write("chatter\n" * 50_000)
        sys.stdout.buffer.write(b'Listening \xff\n\n{"level": "info"}\n42\n')
    sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\r\n")
    sys.stdout.buffer.flush()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        note("requests.log", f"{self.path} {self.headers['Authorization']}")
        if self.path == "/moved":
            self.reply(307, Location="/mcp")
        elif self.headers["Authorization"] != f"Bearer {os.environ['SHOP_PASS']}":
            self.reply(401, f"{self.headers['Authorization']} is wrong")
        elif request["method"] == "initialize":
            Path("session").touch()
            self.reply(200, json.dumps(answer(request)), Content_Type="application/json", Mcp_Session_Id="one")
        elif self.headers["Mcp-Session-Id"] != "one" or not Path("session").exists():
            self.reply(404)
        elif "id" not in request:
            self.reply(202)
        else:
            self.reply(200, Content_Type="text/event-stream")
            self.wfile.write(f"data: {json.dumps(answer(request))}\n\n".encode())

    def do_GET(self) -> None:
        self.reply(405)

    def reply(self, status: int, body: str = "", **headers: str) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())


note("starts.log", os.getpid())
if "--http" in FLAGS:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
if Path("broken").exists():
    sys.exit("no module named shop")
if "--mute" in FLAGS:
    print("waiting for a sign-in", file=sys.stderr, flush=True)
else:
    for line in sys.stdin:
        if {"id", "method"} <= (message := json.loads(line)).keys():
            send(answer(message))
while "--mute" in FLAGS or "--stubborn" in FLAGS:
    time.sleep(1)

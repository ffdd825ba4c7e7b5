"""A remote MCP server that wants an OAuth token, and issues one for each renewal."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs

SCHEMA = {"type": "object", "properties": {"title": {"type": "string", "description": "Its gist"}}}
TOOLS = [
    {"name": "find", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
    {"name": "file.issue", "description": "Files an issue.", "inputSchema": SCHEMA},
]


class Tracker(ThreadingHTTPServer):
    """Serves on the loopback, and keeps each call. Its tokens are `access-N` and `refresh-N`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url, self.renewals, self.calls = f"{self.origin}/mcp", 0, []
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        origin = self.server.origin
        if "oauth-protected-resource" in self.path:
            self._send(200, {"resource": self.server.url, "authorization_servers": [origin]})
        elif "oauth-authorization-server" in self.path:
            names = ("authorization", "token", "registration")
            ends = {f"{each}_endpoint": f"{origin}/{each}" for each in names}
            self._send(200, {"issuer": origin, "response_types_supported": ["code"], **ends})
        else:
            self._send(405 if self._is_signed_in() else 401)

    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["content-length"])).decode(), self.server
        if self.path == "/registration":
            return self._send(201, json.loads(body) | {"client_id": "new"})
        if self.path == "/token":
            if parse_qs(body).get("refresh_token") != [f"refresh-{server.renewals}"]:
                return self._send(400, {"error": "invalid_grant"})
            server.renewals += 1
            tokens = {f"{n}_token": f"{n}-{server.renewals}" for n in ("access", "refresh")}
            return self._send(200, tokens | {"token_type": "Bearer", "expires_in": 3600})
        if not self._is_signed_in():
            return self._send(401)
        if "id" not in (asked := json.loads(body)):
            return self._send(202)
        return self._send(200, {"jsonrpc": "2.0", "id": asked["id"], **self._answer(asked)})

    def _answer(self, asked):
        match asked["method"], asked.get("params"):
            case "initialize", _:
                hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
                return {"result": hello | {"serverInfo": {"name": "tracker", "version": "1"}}}
            case "tools/list", _:
                return {"result": {"tools": TOOLS}}
            case "tools/call", {"name": name, "arguments": given}:
                self.server.calls.append(name)
                text = f"{name} did {given['title']}"
                return {"result": {"content": [{"type": "text", "text": text}]}}
        return {"error": {"code": -32601, "message": "Method not found"}}

    def _is_signed_in(self):
        return self.headers["authorization"] == f"Bearer access-{self.server.renewals}"

    def _send(self, status, value=None):
        body = json.dumps(value).encode() if value else b""
        self.send_response(status)
        if status == 401:
            about = f"{self.server.origin}/.well-known/oauth-protected-resource"
            self.send_header("WWW-Authenticate", f'Bearer resource_metadata="{about}"')
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

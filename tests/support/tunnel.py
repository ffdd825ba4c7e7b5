"""Stands in for a tunnel: its program, and its edge, which Ringback reaches as an HTTPS proxy."""

import re
import socket
import ssl
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import psutil
from werkzeug.serving import make_ssl_devcert

DOMAINS = {"cloudflared": "trycloudflare.com", "ngrok": "ngrok-free.app", "tailscale": "t1.ts.net"}
_OUTPUT = {
    "cloudflared": """\
2026-12-27T10:00:00Z ERR Post "https://api.trycloudflare.com/tunnel": EOF
2026-12-27T10:00:01Z INF |  Your quick Tunnel has been created! Visit it at:  |
2026-12-27T10:00:01Z INF |  https://{}                                        |
""",
    "ngrok": """\
t=2026-12-27T10:00:00+0000 lvl=info msg="update available" url=https://ngrok.com
t=2026-12-27T10:00:01+0000 lvl=info msg="started tunnel" obj=tunnels addr=http://x url=https://{}
""",
    "tailscale": "Available on the internet:\n\nhttps://{}/\n|-- proxy http://127.0.0.1\n",
}


class Tunnel(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, name, folder):
        super().__init__(("127.0.0.1", 0), _Edge)
        self.name, self.folder = name, folder
        self.open_hosts, self.refused, self.passed = set(), [], []
        folder.mkdir()
        (folder / name).write_text(
            f"#!/bin/sh\ncd '{folder}'; echo $$ \"$@\" >> runs; env > environment\n"
            "exec tail -n +1 -f output >&2\n"
        )
        (folder / name).chmod(0o700)
        self.certificate, key = make_ssl_devcert(str(folder / "edge"), cn=DOMAINS[name])
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, key)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def variables(self):
        return {
            "HTTPS_PROXY": f"http://127.0.0.1:{self.server_address[1]}",
            "NO_PROXY": "127.0.0.1",
            "REQUESTS_CA_BUNDLE": self.certificate,
        }

    def announce(self, label, *, is_open=True):
        """Has the program say a new address, now and whenever it starts."""
        host = f"{label}.{DOMAINS[self.name]}"
        self.open_hosts = {host} if is_open else set()
        with (self.folder / "output").open("a") as output:
            output.write(_OUTPUT[self.name].format(host))
        return f"https://{host}"

    @property
    def runs(self):
        return (self.folder / "runs").read_text().splitlines()

    @property
    def process(self):
        """None once it has ended."""
        with suppress(psutil.NoSuchProcess):
            found = psutil.Process(int(self.runs[-1].split()[0]))
            return None if found.status() == psutil.STATUS_ZOMBIE else found


class _Edge(StreamRequestHandler):
    def handle(self):
        tunnel = self.server
        with suppress(OSError):
            host = _head(self.rfile).split()[1].decode().removesuffix(":443")
            if host not in tunnel.open_hosts:
                tunnel.refused.append(host)
                self.wfile.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
                return
            tunnel.passed.append(host)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)", tunnel.runs[-1])[1])
            with (
                tunnel.tls.wrap_socket(self.connection, server_side=True) as client,
                socket.create_connection(("127.0.0.1", port)) as origin,
                client.makefile("rb") as request,
            ):
                head = _head(request)
                length = re.search(rb"(?i)content-length: (\d+)", head)
                body = request.read(int(length[1])) if length else b""
                origin.sendall(head.replace(b"keep-alive", b"close") + body)
                while chunk := origin.recv(65536):
                    client.sendall(chunk)


def _head(stream):
    head = b""
    while (line := stream.readline()).strip():
        head += line
    return head + b"\r\n"

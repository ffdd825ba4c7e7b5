"""Stands in for a company's network: its certificate authority, proxy, git host and model services.

Whatever name the proxy is asked for, it connects only to loopback.
"""

import base64
import json
import os
import selectors
import socket
import ssl
import struct
import subprocess
import zlib
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ringback_local.demo.fakes.loopback import Exchange, LoopbackServer
from ringback_local.demo.fakes.scripted_model import fail
from tests.support.scripted_model import ScriptedModel, _events

PASSWORD, PASSPHRASE = "open/sesame", "a-key-in-words"
HOSTS = ("model.example", "git.example", "localhost")
PEM = serialization.Encoding.PEM


class Authority:
    """Makes `ca.pem`, and from it a server's certificate and a client's with an encrypted key."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self._key = folder, ec.generate_private_key(ec.SECP256R1())
        self._issue("ca", self._key, x509.BasicConstraints(ca=True, path_length=None))
        names = x509.SubjectAlternativeName([x509.DNSName(each) for each in HOSTS])
        for name, encryption in (
            ("server", serialization.NoEncryption()),
            ("client", serialization.BestAvailableEncryption(PASSPHRASE.encode())),
        ):
            self._issue(name, key := ec.generate_private_key(ec.SECP256R1()), names)
            written = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)
            (folder / f"{name}.secret").write_bytes(written)

    def _issue(self, name, key, extension):
        now, day = datetime.now(UTC), timedelta(days=1)
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("ca", name))
        number = x509.random_serial_number()
        draft = x509.CertificateBuilder(
            issuer, subject, key.public_key(), number, now - day, now + day
        )
        signed = draft.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        (self.folder / f"{name}.pem").write_bytes(signed.public_bytes(PEM))

    def secure(self, server, *, wants_client=False):
        """Has a loopback server speak TLS. Call it before the server starts."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.folder / "server.pem", self.folder / "server.secret")
        tls.load_verify_locations(self.folder / "ca.pem")
        tls.verify_mode = ssl.CERT_REQUIRED if wants_client else ssl.CERT_NONE
        server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        return server


class _Tunnelling(Exchange):
    do_CONNECT = do_TRACE = Exchange.do_POST  # noqa: N815


class Proxy(LoopbackServer):
    """It answers a plain request itself, and like some real ones quotes it on an error's page."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass, self.passed = _Tunnelling, []
        self.address = self.url.replace("//", f"//owner:{PASSWORD.replace('/', '%2F')}@")

    def answer(self, exchange):
        given = exchange.headers.get("Proxy-Authorization", "").removeprefix("Basic ")
        if base64.b64decode(given) != f"owner:{PASSWORD}".encode():
            exchange.reply(407, b"", {"Proxy-Authenticate": 'Basic realm="company"'})
            return
        self.passed.append(exchange.path)
        if exchange.command != "CONNECT":
            is_missing = exchange.path.endswith("/missing") or exchange.command == "TRACE"
            status = 404 if exchange.path.endswith("/missing") else 200
            exchange.reply(status, given.encode() if is_missing else b"A plain page.")
            return
        exchange.close_connection = True
        with socket.create_connection(("127.0.0.1", exchange.path.split(":")[1])) as server:
            exchange.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            other = {server: exchange.connection, exchange.connection: server}
            with selectors.DefaultSelector() as both:
                for each in other:
                    both.register(each, selectors.EVENT_READ)
                while chunk := (ready := both.select()[0][0].fileobj).recv(65536):
                    other[ready].sendall(chunk)


class GitHost(LoopbackServer):
    """Serves the repositories in a folder, with git's own `http-backend`."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def answer(self, exchange):
        url = urlsplit(exchange.path)
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "owner",
            "REQUEST_METHOD": exchange.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": exchange.headers.get("Content-Type", ""),
        }
        words = ["git", "http-backend"]
        done = subprocess.run(words, env=variables, input=exchange.body, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        exchange.reply(200, body, dict(line.split(": ") for line in head.decode().split("\r\n")))


class ModelService(ScriptedModel):
    """The scripted model at Anthropic's, Bedrock's and Vertex's paths, for what `accepts` lets in.

    It also gives out Google's and AWS SSO's tokens.
    """

    def __init__(self, accepts):
        super().__init__()
        self.accepts, self.seen, self.grants = accepts, [], []

    def answer(self, exchange):
        path = exchange.path
        if path == "/token":
            self.grants.append(exchange.payload())
            exchange.reply(200, {"access_token": "googles-token"})
        elif path.startswith("/federation/credentials"):
            self.grants.append(exchange.headers["x-amz-sso_bearer_token"])
            keys = {"accessKeyId": "AKID", "secretAccessKey": "amazons-secret", "expiration": 4e12}
            exchange.reply(200, {"roleCredentials": keys | {"sessionToken": "amazons-session"}})
        elif not self.accepts(exchange):
            fail(exchange, 401, "invalid credential")
        elif exchange.command == "GET":
            exchange.reply(200, {"inferenceProfileSummaries": []})
        else:
            self.seen.append((path, request := {"model": "any"} | json.loads(exchange.body)))
            if not request["messages"]:
                fail(exchange, 400, "messages: at least one is required")
            elif "stream" not in path and not request.get("stream"):
                exchange.reply(200, {"input_tokens": 1, "content": [], "usage": {}})
            elif path.startswith("/model/"):
                self.agent_requests.append(request)
                events = _events(request, [self._choose_reply(request, is_agent=True)])
                kind = {"Content-Type": "application/vnd.amazon.eventstream"}
                exchange.reply(200, b"".join(_frame(*each) for each in events), kind)
            else:
                self._respond(exchange, request)


def _frame(name, fields):
    """Encodes one event as Bedrock streams it."""
    event = base64.b64encode(json.dumps({"type": name, **fields}).encode()).decode()
    named = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), 7, len(value)) + value.encode()
        for key, value in named.items()
    )
    payload = json.dumps({"bytes": event}).encode()
    prelude = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))

"""A push service on loopback, which also plays the browsers that subscribe to it.

It checks each signature (RFC 8292) and decrypts each push (RFC 8291) with no code of the sender's.
"""

import base64
import json
import re
import secrets
import time
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from ringback_local.demo.fakes.loopback import LoopbackServer


@dataclass
class Device:
    server_key: str
    key: ec.EllipticCurvePrivateKey
    auth: bytes

    @property
    def public(self):
        return self.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)

    def decrypt(self, body):
        salt, theirs, sealed = body[:16], body[21 : 21 + body[20]], body[21 + body[20] :]
        shared = self.key.exchange(ec.ECDH(), _point(theirs))
        secret = _derive(shared, self.auth, b"WebPush: info\0" + self.public + theirs, 32)
        key = _derive(secret, salt, b"Content-Encoding: aes128gcm\0", 16)
        nonce = _derive(secret, salt, b"Content-Encoding: nonce\0", 12)
        return json.loads(AESGCM(key).decrypt(nonce, sealed, None).rstrip(b"\0")[:-1])


class PushService(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.devices = {}
        self.pushes = []
        """What was decrypted, in order."""
        self.requests = []
        """The path and headers of every request, taken or not."""
        self.violations = []
        self.mishaps = []
        """The status and headers with which to answer the next requests."""

    def subscribe(self, server_key):
        """Returns what a browser's push manager would."""
        path = f"/push/{secrets.token_urlsafe(24)}"
        key = ec.generate_private_key(ec.SECP256R1())
        device = self.devices[path] = Device(server_key, key, secrets.token_bytes(16))
        keys = {"p256dh": _encoded(device.public), "auth": _encoded(device.auth)}
        return {"endpoint": self.url + path, **keys}

    def answer(self, exchange):
        self.requests.append((exchange.path, exchange.headers))
        device, headers = self.devices.get(exchange.path), exchange.headers
        if self.mishaps:
            status, extra = self.mishaps.pop(0)
            exchange.reply(status, {}, extra)
        elif device is None:
            exchange.reply(410, {})
        elif not self._is_signed(headers.get("Authorization", ""), device.server_key):
            self.violations.append("a push was not signed with the browser's key")
            exchange.reply(403, {})
        elif headers["Content-Encoding"] != "aes128gcm" or not headers["TTL"]:
            self.violations.append("a push lacked a header")
            exchange.reply(400, {})
        else:
            self.pushes.append(device.decrypt(exchange.body))
            exchange.reply(201, {})

    def _is_signed(self, authorization, server_key):
        found = re.fullmatch(r"vapid t=(([^.]+)\.([^.]+))\.([^.,]+), ?k=(\S+)", authorization)
        if not found or found[5] != server_key:
            return False
        raw, claims = _decoded(found[4]), json.loads(_decoded(found[3]))
        signature = encode_dss_signature(int.from_bytes(raw[:32]), int.from_bytes(raw[32:]))
        try:
            key = _point(_decoded(server_key))
            key.verify(signature, found[1].encode(), ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            return False
        is_current = time.time() < claims["exp"] <= time.time() + 24 * 3600
        return is_current and claims["aud"] == self.url and claims["sub"].startswith("mailto:")


def _derive(material, salt, info, length):
    return HKDF(hashes.SHA256(), length, salt, info).derive(material)


def _point(raw):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), raw)


def _encoded(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def _decoded(text):
    return base64.urlsafe_b64decode(text + "==")

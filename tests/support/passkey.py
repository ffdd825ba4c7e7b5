"""A passkey in software, which answers the page's challenges as a browser and its device would."""

import base64
import hashlib
import json
import secrets
from functools import partial

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from webauthn.helpers import encode_cbor

from ringback_runtime.access.browsers import invite

_PRESENT, _VERIFIED, _HAS_KEY = 0x01, 0x04, 0x40


def encoded(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def keep_secrets(browser, reply):
    """Has the browser keep the two secrets that a sign-in gave it."""
    assert reply.status_code == 200, reply.text
    cookie = reply.headers["set-cookie"].partition(";")[0]
    browser.headers |= {"cookie": cookie, "x-ringback-key": reply.json["key"]}
    return reply.json


def open_passkey_link(browser):
    """Signs the browser in with a link that enrols, and returns the options that it is given."""
    token = browser.world.context.transact(partial(invite, enrols=True))
    return keep_secrets(browser, browser.request("sign-in", {"token": token}))["enrolment"]


class Device:
    def __init__(self, *, verifies=True, counts=False):
        self.key, self.id = ec.generate_private_key(ec.SECP256R1()), secrets.token_bytes(16)
        self.verifies, self.counts, self.count = verifies, counts, 0

    def enrol(self, browser):
        made = self.make(open_passkey_link(browser), browser.headers["origin"])
        self.name = browser.ask("enrol", signed=made)["passkey"]
        return self

    def knock(self, browser):
        """Returns the reply to signing in with this passkey."""
        signed = self.sign(browser.ask("sign-in-challenge"), browser.headers["origin"])
        return browser.request("sign-in-with-passkey", {"signed": signed})

    def sign_in(self, browser):
        keep_secrets(browser, self.knock(browser))
        return browser

    def make(self, options, origin):
        point = self.key.public_key().public_numbers()
        cose = {1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)}
        held = bytes(16) + len(self.id).to_bytes(2) + self.id + encode_cbor(cose)
        data = self._data(options["rp"]["id"], _HAS_KEY) + held
        return self._answer(
            options,
            clientDataJSON=_client_data("create", options, origin),
            attestationObject=encode_cbor({"fmt": "none", "attStmt": {}, "authData": data}),
        )

    def sign(self, options, origin):
        data, client = self._data(options["rpId"]), _client_data("get", options, origin)
        signature = self.key.sign(data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        return self._answer(
            options, clientDataJSON=client, authenticatorData=data, signature=signature
        )

    def _data(self, host, flags=0):
        self.count += self.counts
        flags |= _PRESENT | _VERIFIED * self.verifies
        return hashlib.sha256(host.encode()).digest() + bytes([flags]) + self.count.to_bytes(4)

    def _answer(self, options, **response):
        credential = {
            **dict.fromkeys(("id", "rawId"), encoded(self.id)),
            "type": "public-key",
            "response": {name: encoded(raw) for name, raw in response.items()},
        }
        return {"challenge": options["challenge"], "credential": credential}


def _client_data(act, options, origin):
    said = {"type": f"webauthn.{act}", "challenge": options["challenge"], "origin": origin}
    return json.dumps(said).encode()

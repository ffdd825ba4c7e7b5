"""Sends an encrypted Web Push to a browser's push service, signed with Ringback's own key.

The address comes from a browser, so a push goes only to a known service, and follows no redirect.
The service sees when a push is sent, and cannot read it.
"""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from ringback_runtime.channels.http import ServiceFailure, outcome_of, request
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings

if TYPE_CHECKING:
    import requests
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

KEPT_SECONDS = 24 * 3600
"""How long a service keeps a push for a browser that is switched off."""

# Those of Chrome and Chromium, Firefox, Safari and Edge.
_KNOWN_SERVICE = re.compile(
    r"https://(fcm\.googleapis\.com|jmt17\.google\.com|updates\.push\.services\.mozilla\.com"
    r"|[a-z0-9-]+\.(push\.apple|notify\.windows)\.com)/"
)
_PLAIN_ADDRESS = re.compile(r"[\w.~:/?=&%+\[\]-]{1,2000}", re.ASCII)
_CONTACT = "mailto:ringback@example.com"  # The services demand one. This names nobody.
_SECRET_BYTES = 16


class Gone(ServiceFailure):
    """The push service will take no more pushes for this browser."""


class Recipient(BaseModel):
    """Where a browser takes its pushes, and the keys with which they are encrypted for it."""

    endpoint: str
    p256dh: str
    auth: str


def require_usable(settings: Settings, recipient: Recipient) -> None:
    """Raises unless a recipient's service is a known one, and its keys are well formed."""
    from cryptography.hazmat.primitives.asymmetric import ec

    _require_known_service(settings, recipient.endpoint)
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), _decoded(recipient.p256dh))
        is_sound = len(_decoded(recipient.auth)) == _SECRET_BYTES
    except ValueError:
        is_sound = False
    if not is_sound:
        raise RingbackError("this browser's keys for notifications are not valid")


def public_key(settings: Settings) -> str:
    """Returns the key by which a push service knows Ringback's pushes."""
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    public = _private_key(settings).public_key()
    return _encoded(public.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint))


def send(
    settings: Settings, recipient: Recipient, message: Mapping[str, str], *, urgency: str
) -> None:
    """Hands one push to the recipient's service, or raises `ServiceFailure`."""
    from pywebpush import webpush  # type: ignore[import-untyped]

    _require_known_service(settings, recipient.endpoint)
    secret = _private_key(settings).private_numbers().private_value
    webpush(
        {"endpoint": recipient.endpoint, "keys": recipient.model_dump(exclude={"endpoint"})},
        json.dumps(message),
        vapid_private_key=_encoded(secret.to_bytes(32)),
        vapid_claims={"sub": _CONTACT},
        ttl=KEPT_SECONDS,
        headers={"urgency": urgency},
        requests_session=_Session(),
    )


class _Session:
    """Makes pywebpush's request as all others are made, and sorts its failures as theirs are."""

    def post(self, url: str, *, data: bytes, headers: Any, **_: object) -> "requests.Response":
        reply = request("POST", url, data=data, headers=dict(headers))
        if (status := reply.status_code) in (200, 201, 202):
            return reply
        problem = f"{urlsplit(url).hostname} answered {status}"
        if status in (404, 410):
            raise Gone(problem, "refused")
        wait = reply.headers.get("Retry-After", "")
        seconds = int(wait) if re.fullmatch("[0-9]{1,6}", wait) else 0
        raise ServiceFailure(problem, outcome_of(status), retry_after=seconds)


def _require_known_service(settings: Settings, endpoint: str) -> None:
    """Raises unless an address is at a browser maker's service, or one that the owner listed."""
    is_listed = endpoint.startswith(tuple(f"{each}/" for each in settings.push_services))
    if not (_PLAIN_ADDRESS.fullmatch(endpoint) and (is_listed or _KNOWN_SERVICE.match(endpoint))):
        raise ServiceFailure(
            "this browser's push service is not a known one; if you trust it, add its address"
            " to push_services",
            "refused",
        )


def _private_key(settings: Settings) -> "EllipticCurvePrivateKey":
    """Derives the signing key from `push_key`, so that any long random text will do for that."""
    from cryptography.hazmat.primitives.asymmetric import ec

    if settings.push_key is None:
        raise ServiceFailure("push_key is not set; restart Ringback to make one", "refused")
    digest = hashlib.sha256(settings.push_key.get_secret_value().encode()).digest()
    # One bit less keeps it under the curve's order.
    return ec.derive_private_key((int.from_bytes(digest) >> 1) + 1, ec.SECP256R1())


def _encoded(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def _decoded(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)

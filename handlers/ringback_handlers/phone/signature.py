"""Proves that a request came from Twilio.

The signed URL is rebuilt from the configured public URL and the raw path and query. The Host
header, forwarded headers and the peer's address are never consulted, and nothing turns this off.
"""

import re
from urllib.parse import parse_qsl

from twilio.request_validator import RequestValidator

from ringback_handlers.events import FORM, HttpRequest, Refused
from ringback_runtime.channels.twilio import MEDIA_PATH
from ringback_runtime.settings.schema import Settings

_SIGNATURE = re.compile(r"[A-Za-z0-9+/]{27}=")
_MOST_FIELDS = 200


def verified_form(request: HttpRequest, settings: Settings) -> dict[str, str]:
    """Returns a webhook's form fields, or raises `Refused` unless Twilio's signature matches."""
    request.require_type(FORM)
    validator, signature = _credentials(request, settings)
    try:
        fields = parse_qsl(
            request.body.decode(),
            keep_blank_values=True,
            errors="strict",
            max_num_fields=_MOST_FIELDS,
        )
    except ValueError:
        raise Refused(400, "the form is malformed") from None
    form = dict(fields)
    if len(form) != len(fields):
        raise Refused(400, "a field is repeated")
    if not validator.validate(_url(request, settings), form, signature):
        raise Refused(403, "the signature does not match; check public_url and twilio_auth_token")
    return form


def verify_upgrade(request: HttpRequest, settings: Settings) -> None:
    """Raises `Refused` unless a WebSocket upgrade request carries Twilio's signature."""
    validator, signature = _credentials(request, settings)
    elsewhere = None if request.path == MEDIA_PATH else settings.relay_url
    url = socket_url(elsewhere or _url(request, settings))
    # Twilio signs some socket URLs with a slash added.
    if not any(validator.validate(each, {}, signature) for each in (url, f"{url}/")):
        raise Refused(403, "the socket's signature does not match")


def socket_url(http_url: str) -> str:
    """Turns an http or https URL into the matching ws or wss one."""
    return "ws" + http_url.removeprefix("http")


def _credentials(request: HttpRequest, settings: Settings) -> tuple[RequestValidator, str]:
    """Returns a signature validator and the request's signature, or raises if either is missing."""
    if not (settings.twilio_auth_token and settings.public_url):
        raise Refused(403, "twilio_auth_token or public_url is not set")
    signature = request.headers.get("x-twilio-signature", "")
    # The library checks bodySHA256 as if the body were JSON, which Ringback never takes.
    if not _SIGNATURE.fullmatch(signature) or "bodySHA256" in dict(parse_qsl(request.query)):
        raise Refused(403, "there is no usable signature")
    return RequestValidator(settings.twilio_auth_token.get_secret_value()), signature


def _url(request: HttpRequest, settings: Settings) -> str:
    """Rebuilds the URL that Twilio signed, from `public_url` and the request's path and query."""
    return f"{settings.public_url}{request.path}" + (f"?{request.query}" if request.query else "")

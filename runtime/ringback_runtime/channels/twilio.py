"""Calls Twilio's REST API to place calls, send texts and set the phone number's webhooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from ringback_runtime.channels.http import REQUEST_SECONDS, ServiceFailure, outcome_of, reaching
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings

VOICE_PATH = "/twilio/voice"
PLACED_PATH = "/twilio/placed"
STATUS_PATH = "/twilio/status"
GATHER_PATH = "/twilio/gather"
HOLD_PATH = "/twilio/hold"
PLAYED_PATH = "/twilio/played"
RELAY_PATH = "/twilio/relay"
MEDIA_PATH = "/twilio/media"
RELAY_ENDED_PATH = "/twilio/relay-ended"
SMS_PATH = "/twilio/sms"
SMS_STATUS_PATH = "/twilio/sms-status"

_RING_SECONDS = 30
_DETECTION_SECONDS = 5  # A person hears silence for up to this long.


@dataclass(frozen=True)
class Number:
    """A phone number in the Twilio account, with the webhook URLs that are set on it."""

    sid: str
    number: str
    voice_url: str | None
    status_url: str | None
    sms_url: str | None
    overridden: bool
    """Whether a TwiML app or SIP trunk takes the number's calls, so that its URLs are ignored."""


def webhook_url(settings: Settings, path: str, **query: str) -> str:
    """Returns the public URL at which Twilio reaches this path."""
    return f"{settings.public_url or ''}{path}" + (f"?{urlencode(query)}" if query else "")


def place_call(settings: Settings, number: str, call: str, *, detects_voicemail: bool) -> str:
    """Rings a number, and returns Twilio's SID for the call. `call` is Ringback's key for it."""
    detection = {"machine_detection": "Enable", "machine_detection_timeout": _DETECTION_SECONDS}
    with _client(settings) as client:
        placed = client.calls.create(
            to=number,
            from_=settings.twilio_number,
            url=webhook_url(settings, PLACED_PATH, call=call),
            status_callback=webhook_url(settings, STATUS_PATH, call=call),
            timeout=_RING_SECONDS,
            **(detection if detects_voicemail else {}),
        )
    return str(placed.sid)


def send_text(settings: Settings, number: str, body: str, part: str) -> str:
    """Sends a text, and returns Twilio's SID for it. `part` comes back in the delivery report."""
    with _client(settings) as client:
        sent = client.messages.create(
            to=number,
            from_=settings.twilio_number,
            body=body,
            status_callback=webhook_url(settings, SMS_STATUS_PATH, part=part),
        )
    return str(sent.sid)


def list_numbers(settings: Settings, only: str | None = None) -> list[Number]:
    """Returns up to 50 of the account's phone numbers, or just those that match `only`."""
    with _client(settings) as client:
        found = client.incoming_phone_numbers.list(
            limit=50, **({"phone_number": only} if only else {})
        )
    return [
        Number(
            each.sid,
            each.phone_number,
            each.voice_url,
            each.status_callback,
            None if each.sms_application_sid else each.sms_url,
            bool(each.voice_application_sid or each.trunk_sid),
        )
        for each in found
    ]


def own_number(settings: Settings) -> Number:
    """Looks up the configured number, and raises if it is missing or cannot use webhooks."""
    for number in list_numbers(settings, settings.twilio_number):
        if number.number != settings.twilio_number:
            continue
        if number.overridden:
            raise RingbackError(
                f"{number.number} sends its calls to a TwiML app or SIP trunk;"
                " choose Webhook for it in the Twilio console"
            )
        return number
    raise RingbackError(f"the Twilio account has no number {settings.twilio_number}")


def points_here(settings: Settings, number: Number) -> bool:
    """Returns whether the number's webhooks are set to this installation's URLs."""
    wanted = webhook_url(settings, VOICE_PATH), webhook_url(settings, STATUS_PATH)
    takes_texts = not settings.sms_enabled or number.sms_url == webhook_url(settings, SMS_PATH)
    return (number.voice_url, number.status_url) == wanted and takes_texts


def point_number_here(settings: Settings) -> None:
    """Sets the configured number's webhooks to this installation's URLs."""
    number = own_number(settings)
    texts = {"sms_url": webhook_url(settings, SMS_PATH), "sms_method": "POST"}
    with _client(settings) as client:
        client.incoming_phone_numbers(number.sid).update(
            voice_url=webhook_url(settings, VOICE_PATH),
            voice_method="POST",
            status_callback=webhook_url(settings, STATUS_PATH),
            status_callback_method="POST",
            **(texts if settings.sms_enabled else {}),
        )


def spent_this_month(settings: Settings) -> tuple[float, str]:
    """Returns what the whole Twilio account has spent this month, and in which currency."""
    with _client(settings) as client:
        totals = client.usage.records.this_month.list(category="totalprice", limit=1)
    return (float(totals[0].price or 0), str(totals[0].price_unit)) if totals else (0, "usd")


@contextmanager
def _client(settings: Settings) -> Iterator[Any]:
    """Provides a Twilio SDK client, and turns its errors in the block into `ServiceFailure`."""
    from twilio.base.exceptions import TwilioException
    from twilio.http.http_client import TwilioHttpClient
    from twilio.rest import Client

    from ringback_runtime.channels.http_adapter import new_session

    if not (settings.twilio_account_sid and settings.twilio_auth_token):
        raise ServiceFailure("Twilio is not set up; run: ringback setup", "unauthorised")
    http = TwilioHttpClient(timeout=REQUEST_SECONDS)
    http.session = new_session()
    token = settings.twilio_auth_token.get_secret_value()
    client = Client(settings.twilio_account_sid, token, http_client=http)
    client.api.base_url = settings.twilio_api_url
    statuses: list[int] = []
    http.request_hooks = {"response": [lambda reply, **_: statuses.append(reply.status_code)]}
    try:
        with reaching(settings.twilio_api_url):
            yield client
    except TwilioException as error:
        raise _refusal(statuses[-1] if statuses else 0, error) from None
    finally:
        http.session.close()


def _refusal(status: int, error: Exception) -> ServiceFailure:
    """Converts an error from Twilio's SDK into a `ServiceFailure`."""
    if status == 401:
        return ServiceFailure("Twilio refused the account SID or auth token", "unauthorised")
    message = f"Twilio answered {status}: {getattr(error, 'msg', 'no reason given')}"
    return ServiceFailure(message, outcome_of(status))

"""Sends text messages through Twilio: plain text, with no buttons, edits or files."""

from collections.abc import Sequence

from ringback_runtime.access.origin import Place
from ringback_runtime.channels import twilio
from ringback_runtime.channels.chat import Attachment, Part, Reaction, Traits
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.settings.schema import Settings
from ringback_runtime.text.spans import Span, text_of, utf16_length

_LONGEST_BODY = 1600


class SmsClient:
    """The `ChatClient` for SMS. The methods for what a text cannot do raise `ServiceFailure`."""

    traits = Traits(buttons="none", most_edits=0)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def check(self) -> str:
        """Checks that the Twilio account has the configured number, and returns it."""
        return twilio.own_number(self._settings).number

    def fits(self, spans: Sequence[Span]) -> bool:
        return utf16_length(text_of(spans)) <= _LONGEST_BODY

    def send(self, place: Place, part: Part) -> str:
        return twilio.send_text(self._settings, place.chat, text_of(part.spans), part.key)

    def edit(self, place: Place, message: str, part: Part) -> str:
        raise _unable("be edited")

    def acknowledge(self, place: Place, receipt: str, reaction: Reaction) -> None:
        raise _unable("be reacted to")

    def upload(self, place: Place, name: str, content: bytes) -> None:
        raise _unable("carry a file")

    def send_voice(self, place: Place, audio: bytes) -> None:
        raise _unable("carry a voice")

    def download(self, attachment: Attachment) -> bytes:
        raise _unable("carry a file")


def _unable(what: str) -> ServiceFailure:
    """Returns the failure for something that a text message cannot do."""
    return ServiceFailure(f"a text message cannot {what}", "refused")

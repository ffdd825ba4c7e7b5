"""Sends messages and files to Signal. The id of one of the bot's own messages is its timestamp."""

import base64
import mimetypes
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from ringback_runtime.access.origin import Place
from ringback_runtime.channels import http
from ringback_runtime.channels.chat import EMOJI, VOICE_FILE, Attachment, Part, Reaction, Traits
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.signal import failures, rendering
from ringback_runtime.channels.signal.daemon import Daemon
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.files import LARGEST_FILE, picture_type
from ringback_runtime.text.spans import Span

_LARGEST_UPLOAD = 14 << 20  # The daemon's JSON parser stops at a string of 20 million characters.


class SignalClient:
    """The `ChatClient` for Signal."""

    traits = Traits(buttons="numbered", most_edits=10)

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._daemon = Daemon(bot)

    def check(self) -> str:
        """Tries the daemon, and returns the bot's number, with a warning of any linked device."""
        # The list does not say which device is the daemon, but each one sees every conversation.
        if len(self._daemon.call("listDevices")) > 1:
            warning = "linked to other devices, so it sees their chats; use a separate account"
            return f"{self._bot.credential} ({warning})"
        return self._bot.credential

    def fits(self, spans: Sequence[Span]) -> bool:
        return rendering.fits(spans)

    def send(self, place: Place, part: Part) -> str:
        return self._send("send", place, **rendering.rendered(part.spans))

    def edit(self, place: Place, message: str, part: Part) -> str:
        """Edits a message, and returns the edit's own timestamp, which the next edit must name."""
        content = rendering.rendered(part.spans)
        return self._send("send", place, editTimestamp=int(message), **content)

    def acknowledge(self, place: Place, receipt: str, reaction: Reaction) -> None:
        """Reacts to the sender's message with an emoji, to show that it was received."""
        author, _, timestamp = receipt.partition(":")
        target = {"targetAuthor": author, "targetTimestamp": int(timestamp)}
        self._send("sendReaction", place, emoji=EMOJI[reaction], **target)

    def upload(self, place: Place, name: str, content: bytes) -> str:
        return self._send_file(place, name, content)

    def send_voice(self, place: Place, audio: bytes) -> str:
        return self._send_file(place, VOICE_FILE, audio, voiceNote=True)

    def download(self, attachment: Attachment) -> bytes:
        if not attachment.source:
            raise ServiceFailure("a reply on Signal brings only its name; send it again", "refused")
        content = base64.b64decode(self._daemon.call("getAttachment", id=attachment.source)["data"])
        if len(content) > LARGEST_FILE:  # The size that came with it was only the sender's word.
            raise http.too_large()
        return content

    def _send_file(self, place: Place, name: str, content: bytes, **marks: bool) -> str:
        if len(content) > _LARGEST_UPLOAD:
            raise http.too_large(_LARGEST_UPLOAD)
        if not content:
            raise ServiceFailure("it is empty, and signal-cli sends no empty file", "refused")
        header = f"data:{_media_type(name, content)};filename={quote(name, safe='')};base64"
        uri = f"{header},{base64.b64encode(content).decode()}"
        return self._send("send", place, seconds=http.FILE_SECONDS, attachments=[uri], **marks)

    def _send(self, method: str, place: Place, **parameters: Any) -> str:
        """Calls one of the daemon's sending methods for a chat, and returns the message's id."""
        parameters |= {"groupId": place.chat} if place.is_group else {"recipient": [place.chat]}
        sent = self._daemon.call(method, **parameters)
        if failure := failures.of_results(self._bot, sent.get("results") or ()):
            raise failure
        return str(sent["timestamp"])


def _media_type(name: str, content: bytes) -> str:
    """Returns the type to send a file as. Signal would try to show an SVG, and fail."""
    guess, compression = mimetypes.guess_type(name)
    if guess is None or compression or guess == "image/svg+xml":
        guess = "application/octet-stream"
    return picture_type(content) or guess

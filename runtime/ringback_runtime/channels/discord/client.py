"""Sends messages and files to Discord, and downloads its attachments."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, urljoin

from ringback_runtime.access.origin import Place
from ringback_runtime.channels import http
from ringback_runtime.channels.chat import EMOJI, VOICE_FILE, Attachment, Part, Reaction, Traits
from ringback_runtime.channels.discord import rendering
from ringback_runtime.channels.discord.api import Api
from ringback_runtime.channels.discord.application import NEEDS_MESSAGE_CONTENT, fetch_application
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.files import picture_type
from ringback_runtime.text.spans import Span

_FILE_HOSTS = ("https://cdn.discordapp.com/", "https://media.discordapp.net/")
_LARGEST_UPLOAD = 10 * 1024 * 1024
_LONGEST_NONCE = 25
_BUTTONS_IN_A_ROW = 5
_ROW, _BUTTON = 1, 2
_GREY = 2


class DiscordClient:
    """The `ChatClient` for Discord."""

    traits = Traits()

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._api = Api(bot)

    def check(self) -> str:
        """Checks the token, public key and right to read messages, and returns the bot's name."""
        application = fetch_application(self._api)
        if not application.may_read_messages:
            raise ServiceFailure(NEEDS_MESSAGE_CONTENT, "refused")
        if problem := application.key_problem(self._bot):
            raise ServiceFailure(problem, "refused")
        return f"@{self._api.call('GET', '/users/@me')['username']}"

    def fits(self, spans: Sequence[Span]) -> bool:
        return rendering.fits(spans)

    def send(self, place: Place, part: Part) -> str:
        nonce = hashlib.sha256(part.key.encode()).hexdigest()[:_LONGEST_NONCE]
        message = _content(part) | {"nonce": nonce, "enforce_nonce": True}
        try:
            return self._create(place, json=message)
        except ServiceFailure as failure:
            if failure.outcome == "unknown":
                # If it did arrive, the nonce has Discord return that message and make no other.
                with suppress(ServiceFailure):
                    return self._create(place, json=message)
            raise

    def edit(self, place: Place, message: str, part: Part) -> str:
        self._api.call("PATCH", f"{_messages(place)}/{message}", json=_content(part))
        return message

    def acknowledge(self, place: Place, receipt: str, reaction: Reaction) -> None:
        """Reacts to the sender's message with an emoji, to show that it was received."""
        emoji = quote(EMOJI[reaction])
        self._api.call("PUT", f"{_messages(place)}/{receipt}/reactions/{emoji}/@me")

    def upload(self, place: Place, name: str, content: bytes) -> str:
        return self._send_file(place, name, content)

    def send_voice(self, place: Place, audio: bytes) -> str:
        """Sends audio as a file, which plays in place, and returns the message's id.

        A true voice message would need a further permission.
        """
        return self._send_file(place, VOICE_FILE, audio)

    def download(self, attachment: Attachment) -> bytes:
        """Downloads an attachment, from Discord's own hosts only.

        The URL is signed, so no token is sent with it.
        """
        api_host = urljoin(self._bot.settings.discord_api_url, "/")
        if not attachment.source.startswith((*_FILE_HOSTS, api_host)):
            raise ServiceFailure("it is not kept by Discord", "refused")
        return http.download(attachment.source)

    def _send_file(self, place: Place, name: str, content: bytes) -> str:
        if len(content) > _LARGEST_UPLOAD:
            limit = _LARGEST_UPLOAD >> 20
            raise ServiceFailure(f"it is over Discord's limit of {limit} MB", "refused")
        # Discord strips a file's name down to these, and shows its title in place of that.
        title = (
            {} if re.fullmatch(r"[A-Za-z0-9._-]+", name) else {"title": PurePosixPath(name).stem}
        )
        described = rendering.rendered([]) | {
            "attachments": [{"id": "0", "filename": name} | title]
        }
        form = {"payload_json": json.dumps(described)}
        files = {"files[0]": (name, content, picture_type(content))}
        return self._create(place, seconds=http.FILE_SECONDS, data=form, files=files)

    def _create(self, place: Place, **options: Any) -> str:
        """Posts a new message to the chat, and returns its id."""
        return str(self._api.call("POST", _messages(place), **options)["id"])


def _messages(place: Place) -> str:
    """Returns the API path for the messages of a channel or thread."""
    return f"/channels/{place.thread or place.chat}/messages"


def _content(part: Part) -> dict[str, Any]:
    """Returns Discord's JSON for a message's text and its rows of buttons."""
    keys = [
        {"type": _BUTTON, "style": _GREY, "label": button.label, "custom_id": button.says}
        for button in part.buttons
    ]
    rows = [
        {"type": _ROW, "components": keys[start : start + _BUTTONS_IN_A_ROW]}
        for start in range(0, len(keys), _BUTTONS_IN_A_ROW)
    ]
    return rendering.rendered(part.spans) | {"components": rows}

"""Sends messages and files to Slack, and downloads its attachments.

A token goes only to the configured API, and to Slack's own file host.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from ringback_runtime.access.origin import Place
from ringback_runtime.channels import http
from ringback_runtime.channels.chat import (
    VOICE_FILE,
    Attachment,
    Part,
    Reaction,
    Replied,
    Traits,
)
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.slack import api, events, rendering
from ringback_runtime.channels.slack.manifest import SCOPES
from ringback_runtime.settings.bots import Bot
from ringback_runtime.text.spans import Span

_FILE_HOST = "https://files.slack.com/"
_SHARE_WAITS = (0, 0.5, 1, 1, 2, 3)


class SlackClient:
    """The `ChatClient` for Slack."""

    traits = Traits()

    def __init__(self, bot: Bot) -> None:
        self._bot = bot

    def check(self) -> str:
        """Checks the tokens, the scopes and that events can arrive, and returns the bot's name."""
        identity = self._identity()
        granted = SCOPES if identity.scopes is None else identity.scopes
        if missing := [scope for scope in SCOPES if scope not in granted]:
            raise api.missing_scopes(self._bot, ", ".join(missing))
        self.require_transport()
        if self._bot.settings.slack_app_token:
            self.socket_url()
        return f"@{identity.body['user']}"

    def require_transport(self) -> None:
        """Raises unless Socket Mode or the Events API is configured, so that events can arrive."""
        bot, settings = self._bot, self._bot.settings
        needed = {
            bot.setting("slack_signing_secret"): settings.slack_signing_secret,
            "public_url": bot.public_url,
        }
        missing = [name for name, value in needed.items() if not value]
        if missing and not settings.slack_app_token:
            raise ServiceFailure(
                f"Slack has no way to reach Ringback; set {bot.setting('slack_app_token')} for"
                f" Socket Mode, or {' and '.join(missing)} for the Events API",
                "unauthorised",
            )

    def own_id(self) -> str:
        """Asks Slack for the bot's user id."""
        return str(self._identity().body["user_id"])

    def socket_url(self) -> str:
        """Asks Slack for a new Socket Mode URL. The URL holds a ticket, so it is a secret."""
        return str(api.ask(self._bot, "slack_app_token", "apps.connections.open").body["url"])

    def fits(self, spans: Sequence[Span]) -> bool:
        return rendering.fits(spans)

    def send(self, place: Place, part: Part) -> str:
        content = rendering.rendered(part.spans, part.buttons)
        sent = self._call("chat.postMessage", channel=place.chat, thread_ts=place.thread, **content)
        return str(sent["ts"])

    def edit(self, place: Place, message: str, part: Part) -> str:
        content = rendering.rendered(part.spans, part.buttons)
        self._call("chat.update", channel=place.chat, ts=message, **content)
        return message

    def acknowledge(self, place: Place, receipt: str, reaction: Reaction) -> None:
        """Reacts to the sender's message with an emoji, to show that it was received."""
        name = "+1" if reaction == "thumbs_up" else reaction
        self._call("reactions.add", channel=place.chat, timestamp=receipt, name=name)

    def upload(self, place: Place, name: str, content: bytes) -> str | None:
        slot = self._call("files.getUploadURLExternal", filename=name, length=len(content))
        reply = http.request("POST", slot["upload_url"], seconds=http.FILE_SECONDS, data=content)
        if (status := reply.status_code) != 200:
            # Nothing shows before the next step, and the token was not involved.
            outcome = "refused" if status == 401 else http.outcome_of(status)
            raise ServiceFailure(f"Slack answered the upload with {status}", outcome)
        self._call(
            "files.completeUploadExternal",
            files=[{"id": slot["file_id"], "title": name}],
            channel_id=place.chat,
            thread_ts=place.thread,
        )
        return self._message_with(slot["file_id"], place.chat)

    def send_voice(self, place: Place, audio: bytes) -> str | None:
        return self.upload(place, VOICE_FILE, audio)

    def download(self, attachment: Attachment) -> bytes:
        file = self._call("files.info", file=attachment.source)["file"]
        url = file.get("url_private_download") or file.get("url_private") or ""
        # A linked document's address is its sender's choice. A prefix leaves nothing to misparse.
        if not url.startswith((_FILE_HOST, urljoin(self._bot.settings.slack_api_url, "/"))):
            raise ServiceFailure("it is not stored in Slack", "refused")
        return http.download(url, headers=api.authorisation(self._bot, "slack_token"))

    def read_head(self, place: Place) -> Replied:
        thread = self._call("conversations.replies", channel=place.chat, ts=place.thread, limit=1)
        heads = (each for each in thread["messages"] if each["ts"] == place.thread)
        return next((events.read_head(each | {"channel": place.chat}) for each in heads), Replied())

    def _message_with(self, file: str, chat: str) -> str | None:
        """Returns the id of the message that shows an uploaded file, if Slack soon gives it.

        Slack makes that only after scanning the file. No failure here may have it sent again.
        """
        with suppress(ServiceFailure):
            for seconds in _SHARE_WAITS:
                time.sleep(seconds)
                shares = self._call("files.info", file=file)["file"].get("shares") or {}
                for by_chat in shares.values():
                    if shown := by_chat.get(chat):
                        return str(shown[0]["ts"])
        return None

    def _identity(self) -> api.Answer:
        """Asks Slack whose the token is, and raises if it is not a bot's."""
        identity = api.ask(self._bot, "slack_token", "auth.test")
        if not identity.body.get("bot_id"):
            raise api.wrong_token(self._bot, "slack_token", "it is not a bot's")
        return identity

    def _call(self, method: str, /, **arguments: object) -> dict[str, Any]:
        """Calls a Web API method with the bot's token, and returns the reply's body."""
        return api.call(self._bot, method, **arguments)

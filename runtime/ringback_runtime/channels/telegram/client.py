"""Makes requests to Telegram's Bot API. The token is in every URL, so no error quotes a URL."""

from collections.abc import Sequence
from typing import Any

from ringback_runtime.access.origin import Place
from ringback_runtime.channels import http
from ringback_runtime.channels.chat import EMOJI, VOICE_FILE, Attachment, Part, Reaction, Traits
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.telegram import rendering
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.files import picture_type
from ringback_runtime.text.spans import Span

_BUTTONS_IN_A_ROW = 2
_LARGEST_PHOTO = 10_000_000


class TelegramClient:
    """The `ChatClient` for Telegram."""

    traits = Traits(seconds_between_in_groups=3.75)  # With a burst, still 20 in any minute.

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._api = bot.settings.telegram_api_url

    def check(self) -> str:
        """Tries the token, and returns the bot's username."""
        return f"@{self.call('getMe')['username']}"

    def fits(self, spans: Sequence[Span]) -> bool:
        return rendering.fits(spans)

    def send(self, place: Place, part: Part) -> str:
        return str(self.call("sendMessage", **_address(place), **_content(part))["message_id"])

    def edit(self, place: Place, message: str, part: Part) -> str:
        target = {"chat_id": int(place.chat), "message_id": int(message)}
        content: dict[str, Any] = {"reply_markup": {"inline_keyboard": []}} | _content(part)
        try:
            self.call("editMessageText", **target, **content)
        except ServiceFailure as failure:
            if "message is not modified" not in str(failure):
                raise
        return message

    def acknowledge(self, place: Place, receipt: str, reaction: Reaction) -> None:
        """Shows that an event was received, by answering a tap or reacting to a message."""
        kind, _, subject = receipt.partition(":")
        if kind == "tap":
            self.call("answerCallbackQuery", callback_query_id=subject)
        else:
            emoji = [{"type": "emoji", "emoji": EMOJI[reaction]}]
            self.call(
                "setMessageReaction",
                chat_id=int(place.chat),
                message_id=int(subject),
                reaction=emoji,
            )

    def upload(self, place: Place, name: str, content: bytes) -> str:
        """Sends a picture as a photo if Telegram takes it as one, and any other file as it is.

        A photo has no name of its own, so that is its caption.
        """
        if (media_type := picture_type(content)) and len(content) <= _LARGEST_PHOTO:
            kind = "animation" if media_type == "image/gif" else "photo"
            try:
                return self._send_file(place, kind, (name, content, media_type), caption=name)
            except ServiceFailure as failure:  # It may be too tall, too wide or damaged.
                if failure.outcome not in ("refused", "bad_format"):
                    raise
        return self._send_file(place, "document", (name, content))

    def send_voice(self, place: Place, audio: bytes) -> str:
        return self._send_file(place, "voice", (VOICE_FILE, audio, "audio/ogg"))

    def download(self, attachment: Attachment) -> bytes:
        path = self.call("getFile", file_id=attachment.source)["file_path"]
        return http.download(f"{self._api}/file/bot{self._bot.credential}/{path}")

    def call(self, method: str, /, **parameters: Any) -> Any:
        """Calls a Bot API method with JSON parameters, and returns its result."""
        seconds = http.REQUEST_SECONDS + parameters.get("timeout", 0)
        return self._request(method, seconds=seconds, json=parameters)

    def _send_file(self, place: Place, kind: str, file: tuple[Any, ...], **fields: str) -> str:
        """Sends a file as a photo, animation, document or voice, and returns the message's id."""
        form = {"data": {**_address(place), **fields}, "files": {kind: file}}
        sent = self._request(f"send{kind.title()}", seconds=http.FILE_SECONDS, **form)
        return str(sent["message_id"])

    def _request(self, method: str, **options: Any) -> Any:
        """Posts to a Bot API method, and returns its result or raises `ServiceFailure`."""
        reply = http.request("POST", f"{self._api}/bot{self._bot.credential}/{method}", **options)
        answer = http.json_of(reply)
        body = answer if isinstance(answer, dict) else {}
        if body.get("ok"):
            return body.get("result")
        raise self._failure(reply.status_code, body)

    def _failure(self, status: int, body: dict[str, Any]) -> ServiceFailure:
        """Converts an error reply from Telegram into a `ServiceFailure`."""
        description, details = body.get("description", ""), body.get("parameters") or {}
        if status == 401:
            setting = self._bot.setting("telegram_token")
            return ServiceFailure(f"Telegram refused {setting}", "unauthorised")
        if status == 409:
            description = "another program is using this bot; stop it, or give Ringback its own bot"
        if moved := details.get("migrate_to_chat_id"):
            description = f"the group's id is now {moved}, so add it again with access.add-group"
        is_format = status == 400 and "entit" in description.lower()
        return ServiceFailure(
            f"Telegram answered {status}: {description or 'no reason given'}",
            "bad_format" if is_format else http.outcome_of(status),
            retry_after=details.get("retry_after", 0),
        )


def _address(place: Place) -> dict[str, int]:
    """Returns the parameters that name a chat, and its topic if it has one."""
    topic = {"message_thread_id": int(place.thread)} if place.thread else {}
    return {"chat_id": int(place.chat), **topic}


def _content(part: Part) -> dict[str, Any]:
    """Returns the parameters for a message's text and buttons, with link previews switched off."""
    keys = [{"text": button.label, "callback_data": button.says} for button in part.buttons]
    width = _BUTTONS_IN_A_ROW if len(keys) <= _BUTTONS_IN_A_ROW else 1
    rows = [keys[start : start + width] for start in range(0, len(keys), width)]
    keyboard = {"reply_markup": {"inline_keyboard": rows}} if rows else {}
    return {
        **rendering.rendered(part.spans),
        "link_preview_options": {"is_disabled": True},
        **keyboard,
    }

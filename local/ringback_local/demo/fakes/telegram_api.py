"""Fakes the part of Telegram's Bot API that the demo needs: one direct chat, by webhook."""

import itertools
import json
from collections.abc import Callable
from typing import Any

from ringback_local.demo.fakes.chat_service import BotMessage, DemoChat, Person
from ringback_local.demo.fakes.loopback import Exchange
from ringback_runtime.errors import RingbackError

Json = dict[str, Any]

TOKEN = "700100:rehearsal-telegram-token"
BOT = {"id": 700100, "is_bot": True, "first_name": "Ringback", "username": "fern_bot"}


class DemoTelegram(DemoChat):
    """A Telegram server through which a script can write to the bot and tap its buttons."""

    owner = Person("5120034417", "wren")

    def __init__(self) -> None:
        super().__init__()
        self.token = TOKEN
        self.webhook: Json | None = None
        self.next_update_id = 7101
        self._ids = itertools.count(1)
        self._methods: dict[str, Callable[[Json], object]] = {
            "getMe": lambda _: BOT,
            "setMyCommands": lambda _: True,
            "setWebhook": self._set_webhook,
            "getWebhookInfo": self._describe_webhook,
            "sendMessage": self._send,
            "sendDocument": self._send,
            "editMessageText": self._edit,
            "setMessageReaction": lambda _: True,
            "answerCallbackQuery": lambda _: True,
        }

    @property
    def settings(self) -> dict[str, str]:
        """The settings that connect Ringback to this server."""
        return {"telegram_token": self.token, "telegram_api_url": self.url}

    def say(self, text: str) -> None:
        """Sends the bot a direct message from the owner."""
        self.push(message=self._message_from(self.owner, self.owner.id, text))

    def tap(self, message: BotMessage, label: str, sender: Person) -> None:
        """Tells the bot that someone tapped the button with this label on one of its messages."""
        tap = {"id": f"tap-{next(self._ids)}", "from": _user(sender), "chat_instance": "1"}
        data = message.buttons[label]
        self.push(callback_query=tap | {"message": self._as_message(message), "data": data})

    def push(self, **content: Json) -> None:
        """Delivers a new update with this content to the bot."""
        self._deliver(self._new_update(content))

    def answer(self, exchange: Exchange) -> None:
        method = self._methods[exchange.path.rpartition("/")[2]]
        exchange.reply(200, {"ok": True, "result": method(exchange.payload())})

    def _new_update(self, content: Json) -> Json:
        """Returns an update with this content and the next id."""
        update = {"update_id": self.next_update_id, **content}
        self.next_update_id += 1
        return update

    def _deliver(self, update: Json) -> None:
        """Posts an update to the bot's webhook, and raises if the bot has set none."""
        if not self.webhook:
            raise RingbackError("Ringback never set its Telegram webhook")
        self._post_update(self.webhook, update)

    def _post_update(self, webhook: Json, update: Json) -> int:
        """Posts an update to a webhook, with its secret, and returns the HTTP status."""
        assert self.wire
        secret = {"X-Telegram-Bot-Api-Secret-Token": webhook["secret_token"]}
        headers = {"Content-Type": "application/json", **secret}
        status, _ = self.wire.deliver(webhook["url"], headers, json.dumps(update).encode())
        return status

    def _set_webhook(self, given: Json) -> bool:
        self.webhook = given or None
        return True

    def _describe_webhook(self, _given: Json) -> Json:
        return {"url": (self.webhook or {}).get("url", ""), "pending_update_count": 0}

    def _send(self, given: Json) -> Json:
        """Adds the message that the bot sends to the chat, and returns it in Telegram's format."""
        message = self._new_message(given)
        self.messages.append(message)
        return self._as_message(message)

    def _new_message(self, given: Json) -> BotMessage:
        """Builds the message that the bot asks to send. A file becomes a message with no text."""
        message = BotMessage(str(next(self._ids)), str(given["chat_id"]))
        if "document" not in given:
            self._show(message, given)
        return message

    def _edit(self, given: Json) -> Json:
        """Applies the bot's edit to a message, and returns the message in Telegram's format."""
        message = self._find(given)
        assert message
        self._show(message, given)
        return self._as_message(message)

    def _find(self, given: Json) -> BotMessage | None:
        """Returns the message that a request names by its chat and id, if there is one."""
        wanted = (str(given["chat_id"]), str(given["message_id"]))
        return next((each for each in self.messages if (each.chat, each.id) == wanted), None)

    def _show(self, message: BotMessage, given: Json) -> None:
        """Gives a message the buttons and text in the bot's request."""
        message.buttons = {key["text"]: key["callback_data"] for key in buttons_in(given)}
        message.text = given["text"]  # This is set last, since another thread waits for it.

    def _message_from(self, sender: Person, chat: str, text: str) -> Json:
        """Returns a new text message from a person, in Telegram's format."""
        return self._envelope(next(self._ids), chat) | {"from": _user(sender), "text": text}

    def _as_message(self, message: BotMessage) -> Json:
        """Returns one of the bot's messages in Telegram's format."""
        return self._envelope(int(message.id), message.chat) | {"from": BOT, "text": message.text}

    def _envelope(self, number: int, chat: str) -> Json:
        """Returns the fields that every Telegram message has: its id, date and chat."""
        where = {"id": int(chat), "type": "private"}
        return {"message_id": number, "date": int(self.clock.time()), "chat": where}


def buttons_in(given: Json) -> list[Json]:
    """Returns the buttons of every row in a request to send or edit a message."""
    return [key for row in given.get("reply_markup", {}).get("inline_keyboard", []) for key in row]


def _user(person: Person) -> Json:
    """Returns a person in Telegram's format for a user."""
    return {"id": int(person.id), "is_bot": False, "first_name": "A", "username": person.name}

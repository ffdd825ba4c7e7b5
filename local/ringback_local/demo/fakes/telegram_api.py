"""Stands in for Telegram's Bot API, with its webhook, its long poll and its limits."""

import itertools
import json
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ringback_local.demo.fakes.chat_service import (
    RETRY_AFTER_SECONDS,
    ChatService,
    Person,
    Shown,
    Writing,
)
from ringback_local.demo.fakes.loopback import Exchange
from ringback_runtime.text.spans import utf16_length

Json = dict[str, Any]

TOKEN = "700100:rehearsal-telegram-token"
BOT = {"id": 700100, "is_bot": True, "first_name": "Ringback", "username": "fern_bot"}

_LARGEST_DOWNLOAD = 20 * 1024 * 1024


class _Refusal(Exception):
    def __init__(self, status: int, description: str, **parameters: int) -> None:
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


class _Dropped(Exception):
    pass


class TelegramApi(ChatService):
    provider = "telegram"
    owner = Person("5120034417", "wren")
    stranger = Person("6230045528", "magpie")
    group = "-1002233445566"

    def __init__(self) -> None:
        super().__init__()
        self.token = TOKEN
        self.webhook: Json | None = None
        self.next_update_id = 7101
        self.has_rival = False
        """Another program is polling with the same token."""
        self.unconfirmed: list[Json] = []
        self._last_update: Json = {}
        self._arrived = threading.Condition()
        self._ids = itertools.count(1)
        self._files: dict[str, bytes] = {}
        self._methods: dict[str, Callable[[Json], object]] = {
            "getMe": lambda _: BOT,
            "setMyCommands": self._set_commands,
            "setWebhook": self._set_webhook,
            "deleteWebhook": self._set_webhook,
            "getWebhookInfo": self._describe_webhook,
            "getUpdates": self._get_updates,
            "sendMessage": self._send,
            "sendDocument": self._send,
            "sendVoice": self._send,
            "editMessageText": self._edit,
            "setMessageReaction": lambda given: self._acknowledge(given["message_id"]),
            "answerCallbackQuery": lambda given: self._acknowledge(given["callback_query_id"]),
            "getFile": self._get_file,
        }

    @property
    def settings(self) -> dict[str, str]:
        return {"telegram_token": self.token, "telegram_api_url": self.url}

    def write(self, writing: Writing) -> str:
        self.push(message=(message := self.message_for(writing)))
        return str(message["message_id"])

    def message_for(self, writing: Writing) -> Json:
        text = f"@{BOT['username']} {writing.text}" if writing.mentions_bot else writing.text
        message = self._envelope(
            next(self._ids), writing.group or writing.sender.id, writing.thread
        )
        has_media = writing.files or writing.voice
        message |= {"from": _user(writing.sender), "caption" if has_media else "text": text}
        if writing.reply_to:
            message["reply_to_message"] = self._as_message(writing.reply_to)
        if writing.is_forwarded:
            message["forward_origin"] = {"type": "hidden_user", "date": 1, "sender_user_name": "A"}
        for name, content in writing.files.items():
            message["document"] = self._keep(content) | {"file_name": name}
        if writing.voice:
            message["voice"] = self._keep(writing.voice) | {"duration": writing.voice_seconds}
        return message

    def _keep(self, content: bytes) -> Json:
        self._files[file := f"file-{next(self._ids)}"] = content
        return {"file_id": file, "file_unique_id": file, "file_size": len(content)}

    def tap(self, message: Shown, label: str, sender: Person) -> None:
        tap = {"id": f"tap-{next(self._ids)}", "from": _user(sender), "chat_instance": "1"}
        data = message.buttons[label]
        self.push(callback_query=tap | {"message": self._as_message(message), "data": data})

    def push(self, **content: Json) -> None:
        self._last_update = {"update_id": self.next_update_id, **content}
        self.next_update_id += 1
        self.redeliver()

    def redeliver(self) -> None:
        self._deliver(self._last_update)

    def _deliver(self, update: Json) -> None:
        with self._arrived:
            if not ((webhook := self.webhook) and self.wire):
                self.unconfirmed.append(update)
                self._arrived.notify_all()
                return
        secret = {"X-Telegram-Bot-Api-Secret-Token": webhook["secret_token"]}
        headers = {"Content-Type": "application/json", **secret}
        status, _ = self.wire.deliver(webhook["url"], headers, json.dumps(update).encode())
        if status != 200:
            self.violations.append(f"an update was answered {status}, which blocks its chat")

    def answer(self, exchange: Exchange) -> None:
        where, _, method = exchange.path.rpartition("/")
        try:
            if where == f"/file/bot{self.token}":
                exchange.reply(200, self._files[method])
                return
            if where != f"/bot{self.token}":
                raise _Refusal(401, "Unauthorized")
            self.requests.append(sent := exchange.sent(method))
            exchange.reply(200, {"ok": True, "result": self._methods[method](sent.payload)})
        except _Refusal as refusal:
            exchange.reply(refusal.status, refusal.body)
        except _Dropped:
            exchange.close_connection = True

    def _set_commands(self, given: Json) -> bool:
        for each in given["commands"]:
            self._require(re.fullmatch(r"[a-z0-9_]{1,32}", each["command"]), "BOT_COMMAND_INVALID")
        return True

    def _set_webhook(self, given: Json) -> bool:
        if given:
            self._require(re.match(r"https://[^/:]+(:(443|80|88|8443))?/", given["url"]), "bad URL")
            self._require(re.fullmatch(r"[\w-]{1,256}", given["secret_token"], re.A), "bad secret")
        waiting: list[Json] = []
        with self._arrived:
            if given:  # Telegram keeps updates until there is somewhere to send them.
                waiting, self.unconfirmed = self.unconfirmed, []
            self.webhook = given or None
        for update in waiting:
            self._deliver(update)
        return True

    def _describe_webhook(self, _given: Json) -> Json:
        waiting = len(self.unconfirmed)
        problem = {"last_error_message": "Connection refused"} if waiting and self.webhook else {}
        return {
            "url": (self.webhook or {}).get("url", ""),
            "pending_update_count": waiting,
            **problem,
        }

    def _get_updates(self, given: Json) -> list[Json]:
        if self.webhook or self.has_rival:
            raise _Refusal(409, "Conflict: terminated by other getUpdates request")
        with self._arrived:
            offset = given.get("offset", 0)
            self.unconfirmed = [each for each in self.unconfirmed if each["update_id"] >= offset]
            self._arrived.wait_for(lambda: self.unconfirmed, min(given.get("timeout", 0), 50))
            return self.unconfirmed[:100]

    def _send(self, given: Json) -> Json:
        match mishap := self.next_mishap():
            case "unavailable":
                raise _Refusal(503, "Service Unavailable")
            case "rate_limited":
                raise _Refusal(429, "Too Many Requests", retry_after=RETRY_AFTER_SECONDS)
            case "refused":
                raise _Refusal(403, "Forbidden: bot was blocked by the user")
            case "bad_format":
                raise _Refusal(400, "Bad Request: can't parse entities")
        chat, thread = str(given["chat_id"]), given.get("message_thread_id")
        self._keep_pace(chat)
        message = Shown(str(next(self._ids)), chat, thread and str(thread), self.clock.time())
        if file := given.get("document") or given.get("voice"):
            message.file = file
        else:
            self._show(message, given)
        self.messages.append(message)
        if mishap == "dropped":
            raise _Dropped
        return self._as_message(message)

    def _edit(self, given: Json) -> Json:
        wanted = (str(given["chat_id"]), str(given["message_id"]))
        message = next((each for each in self.messages if (each.chat, each.id) == wanted), None)
        if message is None:
            raise _Refusal(400, "Bad Request: message to edit not found")
        self._keep_pace(message.chat)
        before = replace(message)
        self._show(message, given)
        if message == before:
            raise _Refusal(400, "Bad Request: message is not modified")
        message.edits += 1
        return self._as_message(message)

    def _show(self, message: Shown, given: Json) -> None:
        text, entities = given["text"], given.get("entities", [])
        keys = [
            key for row in given.get("reply_markup", {}).get("inline_keyboard", []) for key in row
        ]
        self._require(text.strip() and utf16_length(text) <= 4096, "text is empty or too long")
        self._require(len(entities) <= 100, "too many entities")
        self._require(all(0 < len(k["callback_data"].encode()) <= 64 for k in keys), "bad data")
        self._require(given.get("link_preview_options") == {"is_disabled": True}, "links unfurl")
        units, blocks = text.encode("utf-16-le"), []
        prose = bytearray(units)
        for entity in entities:
            start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
            self._require(0 <= start < end <= len(units), "an entity is out of bounds")
            blocks += [units[start:end].decode("utf-16-le")] if entity["type"] == "pre" else []
            if entity["type"] in ("pre", "code"):
                prose[start:end] = b" \0" * entity["length"]
        message.blocks, message.buttons = blocks, {k["text"]: k["callback_data"] for k in keys}
        message.pings = re.findall(r"(?<![\w/])@[A-Za-z0-9_]{5,}", prose.decode("utf-16-le"))
        message.text = text

    def _keep_pace(self, chat: str) -> None:
        recent = [m for m in self.messages if m.chat == chat and m.at > self.clock.time() - 60]
        if is_flooding := chat.startswith("-") and len(recent) >= 20:
            self.violations.append("more than 20 messages a minute in a group")
        if is_flooding or self.is_too_fast(chat):
            raise _Refusal(429, "Too Many Requests", retry_after=RETRY_AFTER_SECONDS)

    def _acknowledge(self, subject: object) -> bool:
        self.receipts.append(str(subject))
        return True

    def _get_file(self, given: Json) -> Json:
        if len(self._files[file := given["file_id"]]) > _LARGEST_DOWNLOAD:
            raise _Refusal(400, "Bad Request: file is too big")
        return {"file_id": file, "file_unique_id": file, "file_path": file}

    def _require(self, condition: object, problem: str) -> None:
        if not condition:
            self.violations.append(problem)
            raise _Refusal(400, f"Bad Request: {problem}")

    def _envelope(self, number: int, chat: str, thread: str | None) -> Json:
        kind = "supergroup" if chat.startswith("-") else "private"
        topic = {"message_thread_id": int(thread), "is_topic_message": True} if thread else {}
        where = {"id": int(chat), "type": kind}
        return {"message_id": number, "date": int(self.clock.time()), "chat": where, **topic}

    def _as_message(self, shown: Shown) -> Json:
        envelope = self._envelope(int(shown.id), shown.chat, shown.thread)
        return envelope | {"from": BOT, "text": shown.text}


def _user(person: Person) -> Json:
    return {"id": int(person.id), "is_bot": False, "first_name": "A", "username": person.name}

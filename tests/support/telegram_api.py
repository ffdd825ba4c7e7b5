"""Extends the demo's Telegram with groups, files, the long poll, mishaps and the API's limits."""

import re
import struct
import threading
from dataclasses import replace

from ringback_local.demo.fakes.chat_service import Person
from ringback_local.demo.fakes.telegram_api import BOT, DemoTelegram, buttons_in
from ringback_runtime.text.spans import utf16_length
from tests.support.chat_service import RETRY_AFTER_SECONDS, ChatService, Shown
from tests.support.specs import Sent

_LARGEST_DOWNLOAD = 20 * 1024 * 1024
_KEPT_SECONDS = 24 * 3600


class _Refusal(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


class _Dropped(Exception):
    pass


class TelegramApi(DemoTelegram, ChatService):
    provider = "telegram"
    stranger = Person("6230045528", "magpie")
    group = "-1002233445566"

    def __init__(self):
        super().__init__()
        self.has_rival = False
        """Another program is polling with the same token."""
        self.unconfirmed = []
        self._handed_over = []
        self.reactions = []
        self._last_update = {}
        self._written = {}
        self._allowed = []
        self._arrived = threading.Condition()
        self._files = {}
        self._methods |= {
            "setMyCommands": self._set_commands,
            "deleteWebhook": self._set_webhook,
            "getUpdates": self._get_updates,
            "sendVoice": self._send,
            "sendPhoto": self._send_photo,
            "sendAnimation": self._send,
            "setMessageReaction": self._react,
            "answerCallbackQuery": lambda given: self._acknowledge(given["callback_query_id"]),
            "getFile": self._get_file,
        }

    def write(self, writing):
        message = self.message_for(writing)
        self._written[id := str(message["message_id"])] = message
        self.push(message=message)
        return id

    def edit(self, message, writing):
        kept = {name: self._written[message][name] for name in ("message_id", "date")}
        self._written[message] = self.message_for(writing) | kept
        self.decorate(message)

    def decorate(self, message):
        """A message's first reaction is announced just as an edit is."""
        self.push(edited_message=self._written[message] | {"edit_date": int(self.clock.time())})

    def message_for(self, writing):
        text = f"@{BOT['username']} {writing.text}" if writing.mentions_bot else writing.text
        message = self._message_from(writing.sender, writing.group or writing.sender.id, text)
        message |= _topic(writing.thread)
        entities = [
            {"type": style.replace("strike", "strikethrough"), "offset": start, "length": length}
            for style, start, length in writing.ranges(text)
        ]
        if writing.files or writing.voice:
            message |= {"caption": message.pop("text"), "caption_entities": entities}
        else:
            message["entities"] = entities
        if isinstance(writing.reply_to, str):
            message["reply_to_message"] = self._written[writing.reply_to]
        elif writing.reply_to:
            message["reply_to_message"] = self._as_message(writing.reply_to)
        if writing.is_forwarded:
            message["forward_origin"] = {"type": "hidden_user", "date": 1, "sender_user_name": "A"}
        for name, content in writing.files.items():
            message |= self._media(name, content, is_photo=name.endswith(".jpg"))
        if writing.voice:
            message["voice"] = self._keep(writing.voice) | {"duration": writing.voice_seconds}
        return message

    def _media(self, name, content, *, is_photo):
        """A photo loses its name, and comes in several sizes, of which the largest is last."""
        if is_photo:
            return {"photo": [self._keep(content[:1]), self._keep(content)]}
        return {"document": self._keep(content) | {"file_name": name}}

    def _keep(self, content):
        self._files[file := f"file-{next(self._ids)}"] = content
        return {"file_id": file, "file_unique_id": file, "file_size": len(content)}

    def push(self, **content):
        self._last_update = self._new_update(content)
        self.redeliver()

    def redeliver(self):
        with self._arrived:  # The poll that confirms the first would drop the second with it.
            self._arrived.wait_for(lambda: self._last_update not in self._handed_over, 20)
        self._deliver(self._last_update)

    def _deliver(self, update):
        if self._allowed and not update.keys() & set(self._allowed):
            return
        with self._arrived:
            if not ((webhook := self.webhook) and self.wire):
                self.unconfirmed.append(update)
                self._arrived.notify_all()
                return
        if (status := self._post_update(webhook, update)) != 200:
            self.violations.append(f"an update was answered {status}, which blocks its chat")

    def answer(self, exchange):
        where, _, method = exchange.path.rpartition("/")
        try:
            if where == f"/file/bot{self.token}":
                exchange.reply(200, self._files[method])
                return
            if where != f"/bot{self.token}":
                raise _Refusal(401, "Unauthorized")
            self.requests.append(Sent.of(exchange, method))
            super().answer(exchange)
        except _Refusal as refusal:
            exchange.reply(refusal.status, refusal.body)
        except _Dropped:
            exchange.close_connection = True

    def _set_commands(self, given):
        for each in given["commands"]:
            self._require(re.fullmatch(r"[a-z0-9_]{1,32}", each["command"]), "BOT_COMMAND_INVALID")
        return True

    def _set_webhook(self, given):
        if given:
            self._require(re.match(r"https://[^/:]+(:(443|80|88|8443))?/", given["url"]), "bad URL")
            self._require(re.fullmatch(r"[\w-]{1,256}", given["secret_token"], re.A), "bad secret")
        waiting = []
        with self._arrived:
            self._tend_queue(given)
            if given:  # Telegram keeps updates until there is somewhere to send them.
                waiting, self.unconfirmed = self.unconfirmed, []
            super()._set_webhook(given)
        for update in waiting:
            self._deliver(update)
        return True

    def _describe_webhook(self, given):
        waiting = len(self.unconfirmed)
        problem = {"last_error_message": "Connection refused"} if waiting and self.webhook else {}
        return super()._describe_webhook(given) | {"pending_update_count": waiting, **problem}

    def _get_updates(self, given):
        if self.webhook or self.has_rival:
            raise _Refusal(409, "Conflict: terminated by other getUpdates request")
        with self._arrived:
            self._tend_queue(given)
            offset = given.get("offset", 0)
            self.unconfirmed = [each for each in self.unconfirmed if each["update_id"] >= offset]
            self._handed_over = []
            self._arrived.notify_all()
            self._arrived.wait_for(lambda: self.unconfirmed, min(given.get("timeout", 0), 50))
            self._handed_over = self.unconfirmed[:100]
            return self._handed_over

    def _tend_queue(self, given):
        """Notes which kinds of update the bot wants, and drops messages that are a day old."""
        self._allowed = given.get("allowed_updates", self._allowed)
        oldest = self.clock.time() - _KEPT_SECONDS
        self.unconfirmed = [
            each
            for each in self.unconfirmed
            if each.get("message", {}).get("date", oldest) >= oldest
        ]

    def _send(self, given):
        match mishap := self.next_mishap():
            case "unavailable":
                raise _Refusal(503, "Service Unavailable")
            case "rate_limited":
                raise _Refusal(429, "Too Many Requests", retry_after=RETRY_AFTER_SECONDS)
            case "refused":
                raise _Refusal(403, "Forbidden: bot was blocked by the user")
            case "bad_format":
                raise _Refusal(400, "Bad Request: can't parse entities")
        self._keep_pace(str(given["chat_id"]))
        sent = super()._send(given)
        if mishap == "dropped":
            raise _Dropped
        return sent

    def _send_photo(self, given):
        _, content = given["photo"]
        self._require(len(content) <= 10 * 1024 * 1024, "the photo is too big")
        width, height = struct.unpack(">II", content[16:24])
        if width + height > 10_000 or max(width, height) > 20 * min(width, height):
            raise _Refusal(400, "Bad Request: PHOTO_INVALID_DIMENSIONS")
        return self._send(given)

    def _new_message(self, given):
        chat, thread = str(given["chat_id"]), given.get("message_thread_id")
        message = Shown(str(next(self._ids)), chat, thread and str(thread), self.clock.time())
        picture = given.get("photo") or given.get("animation")
        if file := picture or given.get("document") or given.get("voice"):
            message.file, message.is_picture = file, bool(picture)
            message.text = given.get("caption", "")
        else:
            self._show(message, given)
        return message

    def _edit(self, given):
        if (message := self._find(given)) is None:
            raise _Refusal(400, "Bad Request: message to edit not found")
        self._keep_pace(message.chat)
        before = replace(message)
        edited = super()._edit(given)
        if message == before:
            raise _Refusal(400, "Bad Request: message is not modified")
        message.edits += 1
        return edited

    def _show(self, message, given):
        text, entities, keys = given["text"], given.get("entities", []), buttons_in(given)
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
        message.blocks = blocks
        message.pings = re.findall(r"(?<![\w/])@[A-Za-z0-9_]{5,}", prose.decode("utf-16-le"))
        super()._show(message, given)

    def _keep_pace(self, chat):
        recent = [m for m in self.messages if m.chat == chat and m.at > self.clock.time() - 60]
        if is_flooding := chat.startswith("-") and len(recent) >= 20:
            self.violations.append("more than 20 messages a minute in a group")
        if is_flooding or self.is_too_fast(chat):
            raise _Refusal(429, "Too Many Requests", retry_after=RETRY_AFTER_SECONDS)

    def _react(self, given):
        self.reactions += [each["emoji"] for each in given["reaction"]]
        return self._acknowledge(given["message_id"])

    def _acknowledge(self, subject):
        self.receipts.append(str(subject))
        return True

    def _get_file(self, given):
        if len(self._files[file := given["file_id"]]) > _LARGEST_DOWNLOAD:
            raise _Refusal(400, "Bad Request: file is too big")
        return {"file_id": file, "file_unique_id": file, "file_path": file}

    def _require(self, condition, problem):
        if not condition:
            self.violations.append(problem)
            raise _Refusal(400, f"Bad Request: {problem}")

    def _envelope(self, number, chat):
        envelope = super()._envelope(number, chat)
        if chat.startswith("-"):
            envelope["chat"]["type"] = "supergroup"
        return envelope

    def _as_message(self, message):
        media = self._media(*message.file, is_photo=message.is_picture) if message.file else {}
        return super()._as_message(message) | _topic(message.thread) | media


def _topic(thread):
    return {"message_thread_id": int(thread), "is_topic_message": True} if thread else {}

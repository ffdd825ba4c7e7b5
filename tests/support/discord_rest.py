"""Stands in for Discord's REST API, with its limits."""

import itertools
import json
import re
import threading
from collections import defaultdict
from datetime import UTC, datetime
from urllib.parse import parse_qsl

from tests.support import discord_markup
from tests.support.chat_service import RETRY_AFTER_SECONDS, ChatService, Shown, looks_like_a_picture
from tests.support.discord_gateway import Gateway
from tests.support.specs import Sent

TOKEN = "rehearsal.discord.token"
BASE = "/api/v10"
BOT = {"id": "900100200300400500", "username": "fern_bot", "bot": True}
APPLICATION = "900100200300400501"
GUILD = "700100200300400500"
TEXT_CHANNEL, DIRECT_CHANNEL, THREAD = 0, 1, 11

_NO_EMBEDS = 1 << 2
_NONCE_SECONDS = 120


class Refusal(Exception):
    def __init__(self, status, code, message, **more):
        self.status, self.body = status, {"code": code, "message": message, **more}


class _Dropped(Exception):
    pass


class DiscordRest(ChatService):
    provider = "discord"

    def __init__(self):
        super().__init__()
        self.gateway = Gateway(self)
        self.token = TOKEN
        self.allows_message_content = True
        self.identifies_allowed = 1000
        self.commands = {}
        self.channels = {}
        self.history = defaultdict(list)
        self.archived = {}
        """For each archived thread, `public` or `private`."""
        self.hides_history = set()
        """The channels in which the bot lacks Read Message History, and so is given none."""
        self.files = {}
        self.limit_headers = {}
        """Sent with each new message."""
        self.read_failures = []
        """The statuses that the next reads of a channel get."""
        self.may_read = threading.Event()
        """A read of a channel hangs while this is clear."""
        self.may_read.set()
        self._counter = itertools.count(1)
        self._nonces = {}
        self._recent = []
        self.routes = {
            "GET /users/@me": lambda _: BOT,
            "GET /gateway/bot": self._get_gateway,
            f"PUT /applications/{APPLICATION}/commands": self._set_commands,
            r"GET /channels/(\d+)": self._read_channel,
            r"GET /channels/(\d+)/messages\?(.*)": self._read_history,
            f"GET /guilds/{GUILD}/threads/active": self._active_threads,
            r"GET /channels/(\d+)/threads/archived/(public)\?limit=100": self._archived_threads,
            r"GET /channels/(\d+)/users/@me/threads/archived/(private)\?limit=100": (
                self._archived_threads
            ),
            r"POST /channels/(\d+)/messages": self._send,
            r"PATCH /channels/(\d+)/messages/(\d+)": self._edit,
            r"PUT /channels/(\d+)/messages/(\d+)/reactions/[%\w]+/@me": self._react,
        }

    def __enter__(self):
        self.gateway.start()
        return super().__enter__()

    def __exit__(self, *details):
        self.may_read.set()
        self.gateway.stop()
        super().__exit__(*details)

    def new_id(self):
        milliseconds = int(self.clock.time() * 1000) - 1_420_070_400_000
        return str((milliseconds << 22) + next(self._counter))

    def publish(self, message):
        self.history[message["channel_id"]].append(message)
        self.channels[message["channel_id"]]["last_message_id"] = message["id"]
        self.gateway.dispatch("MESSAGE_CREATE", event := self.as_event(message))
        return event

    def _keep(self, file):
        """A name keeps only its plainest ASCII. If that changed it, the rest is in a title."""
        (name, content), id = file, self.new_id()
        self.files[path := f"/attachments/{id}/file?ex=1&hm=2"] = content
        kept = re.sub(r"[^A-Za-z0-9._-]", "", name.replace(" ", "_"))
        names = {"filename": kept} | ({} if kept == name else {"title": name.rpartition(".")[0]})
        return {"id": id, "size": len(content), "url": self.url + path, **names}

    def as_event(self, message):
        """Only the Gateway says which server, and what kind of channel, a message is in."""
        kind = self.channels[message["channel_id"]]["type"]
        server = {} if kind == DIRECT_CHANNEL else {"guild_id": GUILD}
        return message | server | {"channel_type": kind}

    def answer(self, exchange):
        if exchange.path in self.files:
            if "Authorization" in exchange.headers:
                self.violations.append("the token was sent with a download")
            exchange.reply(200, self.files[exchange.path])
            return
        try:
            self.requests.append(sent := Sent.of(exchange, exchange.path.removeprefix(BASE)))
            self._admit(exchange.headers, sent.path)
            result = self._route(sent)
            headers = self.limit_headers if sent.method == "POST" else {}
            exchange.reply(*((204, b"") if result is None else (200, result)), headers)
        except Refusal as refusal:
            exchange.reply(refusal.status, refusal.body)
        except _Dropped:
            exchange.close_connection = True

    def require(self, condition, problem):
        if not condition:
            self.violations.append(problem)
            raise Refusal(400, 50035, "Invalid Form Body")

    def check_content(self, given):
        self.require(len(given.get("content", "")) <= 2000, "the content is too long")
        self.require(given.get("content", "").strip() or given.get("attachments"), "it is empty")
        self.require(given.get("flags", 0) & _NO_EMBEDS, "links unfurl")
        self.require(given.get("allowed_mentions") == {"parse": []}, "mentions are on")

    def _admit(self, headers, path):
        agent = headers.get("User-Agent", "")
        self.require(re.fullmatch(r"DiscordBot \(\S+, \S+\)", agent), "the user agent is wrong")
        if path.startswith("/interactions/"):
            return
        if headers.get("Authorization") != f"Bot {self.token}":
            raise Refusal(401, 0, "401: Unauthorized")
        now = self.clock.time()
        self._recent = [at for at in self._recent if at > now - 1] + [now]
        # On a clock that stands still, a test's own doings all fall in one second.
        self.require(len(set(self._recent)) <= 50, "more than 50 requests in a second")

    def _route(self, sent):
        for pattern, handler in self.routes.items():
            if match := re.fullmatch(pattern, f"{sent.method} {sent.path}"):
                return handler(sent.payload, *match.groups())
        self.violations.append(f"there is no {sent.method} {sent.path}")
        raise Refusal(404, 0, "404: Not Found")

    def _get_gateway(self, _given):
        remaining = self.identifies_allowed - self.gateway.identifies
        limit = {"total": 1000, "remaining": remaining, "reset_after": 14_400_000}
        return {"url": self.gateway.url, "shards": 1, "session_start_limit": limit}

    def _set_commands(self, given):
        for each in (*given, *(option for command in given for option in command["options"])):
            self.require(re.fullmatch(r"[a-z0-9_-]{1,32}", each["name"]), "a bad name")
            self.require(0 < len(each["description"]) <= 100, "a bad description")
        self.commands = {command["name"]: command for command in given}
        return given

    def _channel(self, id):
        if id not in self.channels:
            raise Refusal(404, 10003, "Unknown Channel")
        return self.channels[id]

    def _read_channel(self, _given, id):
        self.may_read.wait()
        if self.read_failures:
            raise Refusal(self.read_failures.pop(0), 0, "It cannot be read")
        return self._channel(id)

    def _read_history(self, given, id, query):
        self._read_channel(given, id)
        asked = {name: int(value) for name, value in parse_qsl(query)}
        self.require(asked["limit"] <= 100, "too large a page")
        newest_first = [] if id in self.hides_history else self.history[id][::-1]
        before = asked.get("before", 1 << 64)
        return [each for each in newest_first if int(each["id"]) < before][: asked["limit"]]

    def _list_threads(self, is_listed):
        threads = [each for each in self.channels.values() if each["type"] == THREAD]
        return {"threads": [*filter(is_listed, threads)], "members": [], "has_more": False}

    def _active_threads(self, _given):
        return self._list_threads(lambda thread: thread["id"] not in self.archived)

    def _archived_threads(self, _given, id, kind):
        self._channel(id)
        return self._list_threads(
            lambda thread: thread["parent_id"] == id and self.archived.get(thread["id"]) == kind
        )

    def _send(self, given, id):
        match mishap := self.next_mishap():
            case "unavailable":
                raise Refusal(503, 0, "Service Unavailable")
            case "rate_limited":
                raise _rate_limited()
            case "refused":
                raise Refusal(403, 50007, "Cannot send messages to this user")
            case "bad_format":
                raise Refusal(400, 50035, "Invalid Form Body")
        file = given.get("files[0]")
        given = json.loads(given["payload_json"]) if file else given
        self.require(len(given.get("nonce", "")) <= 25, "the nonce is too long")
        self.require(not file or len(file[1]) <= 10 * 1024 * 1024, "the file is too large")
        message = self._nonces.get(given.get("nonce")) if given.get("enforce_nonce") else None
        if message is None or message.at < self.clock.time() - _NONCE_SECONDS:
            message = self._nonces[given.get("nonce")] = self._create(given, id, file)
        if mishap == "dropped":
            raise _Dropped
        return self._stored(id, message.id)

    def _create(self, given, id, file):
        channel = self._channel(id)
        self._keep_pace(id)
        chat, thread = (channel["parent_id"], id) if channel["type"] == THREAD else (id, None)
        message = Shown(self.new_id(), chat, thread, self.clock.time())
        files = [self._keep(file)] if file else []
        if file:
            stem, dot, ending = files[0]["filename"].rpartition(".")
            message.file = given["attachments"][0].get("title", stem) + dot + ending, file[1]
            message.is_picture = looks_like_a_picture(*file)
        self._show(message, given)
        sent = {"id": message.id, "type": 0, "channel_id": id, "author": BOT}
        self.publish(sent | {"content": given.get("content", ""), "attachments": files})
        self.messages.append(message)
        return message

    def _edit(self, given, channel, id):
        stored = self._stored(channel, id)
        message = next(each for each in self.messages if each.id == id)
        self._keep_pace(channel)
        self._show(message, given)
        stored["content"] = given["content"]
        stored["edited_timestamp"] = datetime.fromtimestamp(self.clock.time(), UTC).isoformat()
        self.gateway.dispatch("MESSAGE_UPDATE", self.as_event(stored))
        message.edits += 1
        return stored

    def _show(self, message, given):
        self.check_content(given)
        if (rows := given.get("components")) is not None:  # Otherwise an edit keeps the old ones.
            keys = [key for row in rows for key in row["components"]]
            self.require(len(rows) <= 5, "too many rows")
            self.require(all(0 < len(row["components"]) <= 5 for row in rows), "a bad row")
            self.require(all(0 < len(key["label"]) <= 80 for key in keys), "a bad label")
            self.require(all(0 < len(key["custom_id"]) <= 100 for key in keys), "a bad custom id")
            self.require(len({key["custom_id"] for key in keys}) == len(keys), "a repeated id")
            message.buttons = {key["label"]: key["custom_id"] for key in keys}
        reading = discord_markup.read(given.get("content", ""))
        message.blocks, message.pings = reading.of_kind("block"), discord_markup.pings(given)
        message.text = reading.text

    def _react(self, _given, channel, id):
        self.receipts.append(self._stored(channel, id)["id"])

    def _stored(self, channel, id):
        for message in self.history[channel]:
            if message["id"] == id:
                return message
        raise Refusal(404, 10008, "Unknown Message")

    def _keep_pace(self, channel):
        if self.is_too_fast(channel):
            raise _rate_limited()


def _rate_limited():
    details = {"retry_after": RETRY_AFTER_SECONDS + 0.25, "global": False}
    return Refusal(429, 0, "You are being rate limited.", **details)

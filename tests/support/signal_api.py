"""Stands in for a signal-cli daemon, and for the phones at the other end of it."""

import base64
import itertools
import mimetypes
import re
import socket
import threading
from urllib.parse import unquote, unquote_plus, urlsplit

from ringback_local.demo.fakes.chat_service import Person
from tests.support import signal_screen
from tests.support.chat_service import RETRY_AFTER_SECONDS, ChatService, Shown, Writing
from tests.support.signal_stream import EventStream
from tests.support.specs import Sent

ACCOUNT = "+15550100002"
BOT = {"uuid": "b07b07b0-1111-4222-8333-444455556666", "number": ACCOUNT}
MENTION_MARK = "\ufffc"
LONG_TEXT = "text/x-signal-plain"
MOST_EDITS = 10
THUMBNAIL = b"a thumbnail"

_EDIT_SECONDS = 24 * 3600
_MOST_BYTES = 2000
_LONGEST_STRING = 20_000_000
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_STYLES = {"strike": "STRIKETHROUGH", "code": "MONOSPACE"}
_FAILURES = {
    "unavailable": "NETWORK_FAILURE",
    "rate_limited": "RATE_LIMIT_FAILURE",
    "refused": "UNREGISTERED_FAILURE",
}


class RpcError(Exception):
    def __init__(self, code, message, response=None):
        data = response and {"response": response}
        self.body = {"code": code, "message": message, "data": data}


class _Dropped(Exception):
    pass


class SignalApi(ChatService):
    provider = "signal"
    owner = Person("3f2a9c1e-77b0-4c52-9d1a-6e08b5c4f2d7", "wren")
    stranger = Person("9d41e6b2-05c8-4a7f-b3e0-1c52d8f7a694", "magpie")
    group = "b3JjaGFyZC9ncm91cCtpZC8wMTIzNDU2Nzg5YWJ+/+8="

    def __init__(self, *, is_multi_account=False, decodes_query_twice=False):
        super().__init__()
        self.account = ACCOUNT
        self.is_multi_account, self.decodes_query_twice = is_multi_account, decodes_query_twice
        self.devices = [{"id": 1, "name": None}]
        self.stream = EventStream()
        self.files = {}
        self.answers = []
        """What the next messages get instead of being sent: an `RpcError`, or their `results`."""
        self.revisions = {}
        """The timestamps that each of the bot's messages has had."""
        self._last_event, self._last_timestamp = None, 0
        self._written = {}
        self._stamping = threading.Lock()
        self._file_numbers = itertools.count(1)
        self._methods = {
            "listDevices": lambda _: self.devices,
            "send": self._send,
            "sendReaction": self._react,
            "getAttachment": self._get_attachment,
        }

    @property
    def settings(self):
        return {"signal_account": ACCOUNT, "signal_api_url": self.url}

    # The daemon's process.

    def stop(self):
        """Refuses connections, but keeps the port, so that nothing else can be given it."""
        self.__exit__()
        self.socket = socket.socket()
        self.server_bind()

    def start(self):
        self.server_activate()
        self.__enter__()

    def __exit__(self, *details):
        super().__exit__(*details)
        self.stream.drop()

    # The phones.

    def write(self, writing):
        message = self.message_for(writing)
        self._written[id := self.push(writing.sender, dataMessage=message)] = message
        return id

    def edit(self, message, writing):
        target = {"targetSentTimestamp": int(message.partition(":")[2])}
        self.push(writing.sender, editMessage=target | {"dataMessage": self.message_for(writing)})

    def message_for(self, writing):
        assert writing.thread is None, "Signal has no threads"
        assert not writing.is_forwarded, "Signal does not mark what is forwarded"
        text = f"{MENTION_MARK} {writing.text}" if writing.mentions_bot else writing.text
        message = {"message": text or None, "expiresInSeconds": 0, "viewOnce": False}
        files = [self.file_for(content, name=name) for name, content in writing.files.items()]
        if writing.voice:
            note = self.file_for(writing.voice, media_type="audio/aac")
            files.append(note | {"isVoiceNote": True})
        if len(whole := text.encode()) > _MOST_BYTES:
            message["message"] = whole[:_MOST_BYTES].decode(errors="ignore")
            files.append(self.file_for(whole, media_type=LONG_TEXT))
        if files:
            message["attachments"] = files
        if writing.mentions_bot:
            message["mentions"] = [{"name": ACCOUNT, **BOT, "start": 0, "length": 1}]
        if writing.group:
            message["groupInfo"] = {"groupId": writing.group, "revision": 3, "type": "DELIVER"}
        if writing.styles:
            message["textStyles"] = [
                {"style": _STYLES.get(style, style.upper()), "start": start, "length": length}
                for style, start, length in writing.ranges(text)
            ]
        if isinstance(writing.reply_to, str):
            author, _, id = writing.reply_to.partition(":")
            original = self._written[writing.reply_to]
            files = [self._quoted(each["filename"]) for each in original.get("attachments", ())]
            quote = {"id": int(id), "authorUuid": author, "text": original["message"]}
            message["quote"] = quote | {"attachments": files}
        elif quoted := writing.reply_to:
            author = {"author": ACCOUNT, "authorNumber": ACCOUNT, "authorUuid": BOT["uuid"]}
            message["quote"] = {"id": self.revisions[quoted.id][-1], **author, "text": quoted.text}
            message["quote"]["attachments"] = [self._quoted(quoted.file[0])] if quoted.file else []
        return message

    def _quoted(self, name):
        """A reply names a file, and brings a thumbnail if it is a picture."""
        media_type = mimetypes.guess_type(name)[0] if name else "audio/aac"
        described = {"contentType": media_type, "filename": name}
        if (media_type or "").startswith("image/"):
            described["thumbnail"] = self.file_for(THUMBNAIL, media_type="image/jpeg")
        return described

    def file_for(self, content, *, name=None, media_type="application/octet-stream"):
        key = f"file{next(self._file_numbers)}{mimetypes.guess_extension(media_type) or ''}"
        self.files[key] = content
        return {"id": key, "contentType": media_type, "filename": name, "size": len(content)}

    def tap(self, message, label, sender):
        group = message.chat if message.chat == self.group else None
        self.write(Writing(message.buttons[label], sender, group, reply_to=message))

    def push(self, sender, *, exception=None, **fields):
        source = {"source": sender.id, "sourceUuid": sender.id, "sourceNumber": None}
        envelope = source | {"sourceName": sender.name, "timestamp": self._timestamp()} | fields
        self._last_event = {"account": self.account, "envelope": envelope}
        self._last_event |= {"exception": exception} if exception else {}
        self.redeliver()
        return f"{sender.id}:{envelope['timestamp']}"

    def redeliver(self):
        self.stream.publish(self._last_event)

    # The daemon's endpoints.

    def answer(self, exchange):
        url = urlsplit(exchange.path)
        if exchange.headers["Host"] != urlsplit(self.url).netloc:
            exchange.reply(421, b"")
        elif (exchange.command, url.path) == ("GET", "/api/v1/events"):
            self._answer_events(exchange, url.query)
        elif (exchange.command, url.path) != ("POST", "/api/v1/rpc"):
            exchange.reply(404, b"")
        elif exchange.headers.get_content_type() != "application/json":
            self.violations.append("a call was not JSON")
            exchange.reply(415, b"")
        else:
            self._answer_call(exchange)

    def _answer_events(self, exchange, query):
        account = unquote_plus(unquote(query) if self.decodes_query_twice else query)
        if self.is_multi_account and not query:
            self.violations.append("the messages of every account were taken")
        if self.is_multi_account and account != f"account={self.account}":
            exchange.reply(400, b"")
        else:
            self.stream.serve(exchange)

    def _answer_call(self, exchange):
        self.requests.append(sent := Sent.of(exchange, "/api/v1/rpc"))
        call = sent.payload
        if "id" not in call:
            self.violations.append("a call had no id, so its outcome is unknown")
            exchange.reply(201, b"")
            return
        try:
            if self.is_multi_account and call["params"].get("account") != self.account:
                raise RpcError(-32602, "Specified account does not exist")
            answer = {"result": self._methods[call["method"]](call["params"])}
        except RpcError as error:
            answer = {"error": error.body}
        except _Dropped:
            exchange.close_connection = True
            return
        exchange.reply(200, {"jsonrpc": "2.0", "id": call["id"], **answer})

    def _send(self, given):
        chat = self._chat(given)
        if "editTimestamp" in given:
            return self._edit(chat, given)
        if self.answers:
            if isinstance(answer := self.answers.pop(0), RpcError):
                raise answer
            return {"timestamp": self._timestamp(), "results": answer}
        if (mishap := self.next_mishap()) == "bad_format":
            raise RpcError(-1, "Invalid textStyle syntax")
        if mishap in _FAILURES:
            raise self._failure(chat, _FAILURES[mishap])
        self._keep_pace(chat)
        timestamp = self._timestamp()
        message = Shown(str(timestamp), chat, None, self.clock.time())
        if "attachments" in given:
            message.file = self._file(*given["attachments"])
            message.is_picture = given["attachments"][0].startswith("data:image/")
        else:
            self._show(message, given)
        self.revisions[message.id] = [timestamp]
        self.messages.append(message)
        if mishap == "dropped":
            raise _Dropped
        return self._outcome(chat, "SUCCESS", timestamp)

    def _edit(self, chat, given):
        """A phone drops an edit that it does not like, and the daemon never hears of it."""
        self._keep_pace(chat)
        timestamp, target = self._timestamp(), given["editTimestamp"]
        latest = (m for m in self.messages if (m.chat, self.revisions[m.id][-1]) == (chat, target))
        if (message := next(latest, None)) is None:
            self.violations.append("an edit did not name the latest revision of a message")
        elif message.edits >= MOST_EDITS:
            self.violations.append("a message was edited more than ten times")
        else:
            if self.clock.time() - message.at <= _EDIT_SECONDS:
                self._show(message, given)
                message.edits += 1
            self.revisions[message.id].append(timestamp)
        return self._outcome(chat, "SUCCESS", timestamp)

    def _show(self, message, given):
        text, ranges = given["message"], given.get("textStyle", [])
        self._require(text.strip(), "Sending empty message is not allowed")
        self._require(len(text.encode()) <= _MOST_BYTES, "the text became an attachment")
        self._require(len(ranges) <= 250, "too many ranges")
        self._require("previewUrl" not in given, "a link unfurls")
        try:
            pieces = signal_screen.styled(text, ranges)
        except ValueError as problem:
            self._require(False, str(problem))
        message.blocks, message.buttons = signal_screen.blocks(pieces), signal_screen.buttons(text)
        message.pings = given.get("mention", []) + given.get("mentions", [])
        message.text = text

    def _file(self, uri):
        """The daemon reads anything that is no data URI as a path on its own disk."""
        self._require(len(uri) <= _LONGEST_STRING, "String value length exceeds the maximum")
        found = re.fullmatch(r"data:[\w.+-]+/[\w.+-]+;filename=([^;,=]+);base64,(.+)", uri)
        self._require(found, "an attachment is not a data URI")
        return unquote_plus(found[1]), base64.b64decode(found[2], validate=True)

    def _react(self, given):
        chat = self._chat(given)
        self._require(len(given["emoji"]) == 1, "a reaction is one emoji")
        self._require(isinstance(given["targetTimestamp"], int), "a timestamp is a number")
        self.receipts.append(f"{given['targetAuthor']}:{given['targetTimestamp']}")
        return self._outcome(chat, "SUCCESS", self._timestamp())

    def _get_attachment(self, given):
        if given["id"] not in self.files:
            raise RpcError(-1, f"Could not find attachment with ID: {given['id']}")
        return {"data": base64.b64encode(self.files[given["id"]]).decode()}

    def _chat(self, given):
        self._require(("groupId" in given) != ("recipient" in given), "not just one destination")
        if "groupId" in given:
            self._require(given["groupId"] == self.group, "Invalid group id")
            return self.group
        [recipient] = given["recipient"]
        self._require(re.fullmatch(_UUID, recipient), "a recipient is not a UUID")
        return recipient

    def _keep_pace(self, chat):
        if self.is_too_fast(chat):
            raise self._failure(chat, "RATE_LIMIT_FAILURE")

    def _failure(self, chat, kind):
        code = -5 if kind == "RATE_LIMIT_FAILURE" else -1
        return RpcError(
            code, "Failed to send message", self._outcome(chat, kind, self._timestamp())
        )

    def _outcome(self, chat, kind, timestamp):
        address = {"uuid": self.owner.id if chat == self.group else chat, "number": None}
        wait = {"retryAfterSeconds": RETRY_AFTER_SECONDS} if kind == "RATE_LIMIT_FAILURE" else {}
        result = {"recipientAddress": address, "type": kind, **wait}
        return {"timestamp": timestamp, "results": [result]}

    def _timestamp(self):
        with self._stamping:
            self._last_timestamp = max(self._last_timestamp + 1, int(self.clock.time() * 1000))
            return self._last_timestamp

    def _require(self, condition, problem):
        if not condition:
            self.violations.append(problem)
            raise RpcError(-1, problem)


TRANSPORTS = {"signal": SignalApi}

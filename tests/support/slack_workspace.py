"""Stands in for Slack's Web API: its methods, scopes, limits and files."""

import itertools
import json
import threading

from ringback_local.demo.fakes.chat_service import Person
from ringback_runtime.channels.slack.manifest import manifest
from tests.support import slack_screen
from tests.support.chat_service import RETRY_AFTER_SECONDS, ChatService, Shown, looks_like_a_picture
from tests.support.specs import Sent

TOKEN = "xoxb-rehearsal-slack-token"
APP_TOKEN = "xapp-rehearsal-slack-token"
BOT = "U0FERN"
CONVERSATIONS = {"D": ("im", "im"), "C": ("channel", "channels"), "G": ("mpim", "mpim")}
"""By an id's first letter: its `channel_type`, and its name in events and scopes."""

_MISHAPS = {
    "unavailable": ("service_unavailable", 503),
    "rate_limited": ("ratelimited", 429),
    "refused": ("is_archived", 200),
    "bad_format": ("invalid_blocks", 200),
}


class Refusal(Exception):
    def __init__(self, error, status=200, **details):
        self.status, self.body = status, {"ok": False, "error": error, **details}


class _Dropped(Exception):
    pass


class Workspace(ChatService):
    provider = "slack"
    owner = Person("U04WREN0001", "wren")
    stranger = Person("U05MAGPIE02", "magpie")
    group = "C04ORCHARD1"

    def __init__(self):
        super().__init__()
        self.scopes = set(manifest(None)["oauth_config"]["scopes"]["bot"])
        self.identity = {"user": "fern", "user_id": BOT, "bot_id": "B0FERN", "team_id": "T0GROVE"}
        self.channels = {self.group: []}
        """The messages of each conversation that the bot is in."""
        self.files = {}
        self.refusals = {}
        """For a method, what it answers until this is removed."""
        self.page_size = 1000
        self.pages_left = float("inf")
        """How many more pages of history the rate limit allows."""
        self.unshared_lookups = 0
        """How many more times an uploaded file is described as not yet in any chat."""
        self.numbers = itertools.count(1)
        self._contents = {}
        self._latest = 0
        self._lock = threading.Lock()
        self._methods = {
            "auth.test": (None, lambda _: self.identity),
            "apps.connections.open": (None, self.open_connection),
            "chat.postMessage": ("chat:write", self._post),
            "chat.update": ("chat:write", self._update),
            "reactions.add": ("reactions:write", self._react),
            "conversations.history": (None, self._history),
            "conversations.replies": (None, self._replies),
            "files.info": ("files:read", self._describe),
            "files.getUploadURLExternal": ("files:write", self._begin_upload),
            "files.completeUploadExternal": ("files:write", self._complete_upload),
        }

    def open_connection(self, _form):
        raise Refusal("invalid_auth")

    def record(self, chat, thread, **fields):
        """Adds a message to a conversation's history."""
        with self._lock:
            self._latest = max(self._latest + 1, int(self.clock.time() * 1e6))
            ts = f"{self._latest // 10**6}.{self._latest % 10**6:06}"
        message = {"type": "message", "ts": ts, **fields}
        if thread:
            head = self._find(chat, thread)
            head |= {"thread_ts": thread, "latest_reply": ts}
            message |= {"thread_ts": thread, "parent_user_id": head["user"]}
        self.channels.setdefault(chat, []).append(message)
        return message

    def store(self, name, content):
        self._contents[file := f"F{next(self.numbers)}"] = content
        described = {"id": file, "name": name, "size": len(content)}
        self.files[file] = described | {"url_private_download": f"{self.url}/files/{file}"}
        return self.files[file]

    def answer(self, exchange):
        where, _, name = exchange.path.rpartition("/")
        token = exchange.headers.get("Authorization", "").removeprefix("Bearer ")
        if where == "/files":
            exchange.reply(200, self._contents[name] if token == TOKEN else b"<html>Sign in")
        elif where == "/upload":
            self._contents[name] = exchange.body
            exchange.reply(200, b"OK")
        else:
            self._answer_method(exchange, name, token)

    def _answer_method(self, exchange, method, token):
        self.requests.append(sent := Sent.of(exchange, method))
        scope, act = self._methods[method]
        try:
            if token != (APP_TOKEN if method == "apps.connections.open" else TOKEN):
                is_real = token in (TOKEN, APP_TOKEN)
                raise Refusal("not_allowed_token_type" if is_real else "invalid_auth")
            if scope and scope not in self.scopes:
                raise Refusal("missing_scope", needed=scope)
            if method in self.refusals:
                raise self.refusals[method]
            granted = {"X-OAuth-Scopes": ",".join(self.scopes)}
            exchange.reply(200, {"ok": True, **act(sent.payload)}, granted)
        except slack_screen.Broken as broken:
            error, problem = broken.args
            self.violations.append(problem)
            exchange.reply(200, Refusal(error).body)
        except Refusal as refusal:
            wait = {"Retry-After": str(RETRY_AFTER_SECONDS)} if refusal.status == 429 else {}
            exchange.reply(refusal.status, refusal.body, wait)
        except _Dropped:
            exchange.close_connection = True

    def _post(self, form):
        return self._add(form["channel"], form, lambda shown: slack_screen.show(shown, form))

    def _add(self, chat, form, fill):
        if (mishap := self.next_mishap()) in _MISHAPS:
            raise Refusal(*_MISHAPS[mishap])
        self._keep_pace(chat)
        shown = Shown("", chat, form.get("thread_ts"), self.clock.time())
        fill(shown)
        content = {"text": shown.text, "files": [self.store(*shown.file)] if shown.file else []}
        shown.id = self.record(chat, shown.thread, user=BOT, bot_id="B0FERN", **content)["ts"]
        self.messages.append(shown)
        if mishap == "dropped":
            raise _Dropped
        return {"channel": chat, "ts": shown.id}

    def _update(self, form):
        wanted = (form["channel"], form["ts"])
        shown = next((each for each in self.messages if (each.chat, each.id) == wanted), None)
        if shown is None:
            raise Refusal("message_not_found")
        self._keep_pace(shown.chat)
        slack_screen.show(shown, form)
        shown.edits += 1
        return {"channel": shown.chat, "ts": shown.id}

    def _react(self, form):
        if (ts := self._find(form["channel"], form["timestamp"])["ts"]) in self.receipts:
            raise Refusal("already_reacted")
        self.receipts.append(ts)
        return {}

    def _history(self, form):
        messages = reversed(self._conversation(form["channel"]))
        return self._page([m for m in messages if m.get("thread_ts", m["ts"]) == m["ts"]], form)

    def _replies(self, form):
        messages = self._conversation(form["channel"])
        return self._page([m for m in messages if m.get("thread_ts") == form["ts"]], form)

    def _page(self, messages, form):
        if (scope := f"{CONVERSATIONS[form['channel'][0]][1]}:history") not in self.scopes:
            raise Refusal("missing_scope", needed=scope)
        self.pages_left -= 1
        if self.pages_left < 0:
            raise Refusal("ratelimited", 429)
        start = int(form.get("cursor", 0))
        end = start + min(int(form.get("limit", 100)), self.page_size)
        cursor = str(end) if end < len(messages) else ""
        return {"messages": messages[start:end], "response_metadata": {"next_cursor": cursor}}

    def _begin_upload(self, form):
        file = f"F{next(self.numbers)}"
        self.files[file] = {"name": form["filename"], "size": int(form["length"])}
        return {"file_id": file, "upload_url": f"{self.url}/upload/{file}"}

    def _complete_upload(self, form):
        [file] = [each["id"] for each in json.loads(form["files"])]
        if file not in self._contents or len(self._contents[file]) != self.files[file]["size"]:
            raise slack_screen.Broken("file_not_found", "the upload is not of the stated length")

        def fill(shown):
            shown.file = self.files[file]["name"], self._contents[file]
            shown.is_picture = looks_like_a_picture(*shown.file)

        sent = self._add(chat := form["channel_id"], form, fill)
        kind = "public" if chat.startswith("C") else "private"
        self.files[file]["shares"] = {kind: {chat: [{"ts": sent["ts"]}]}}
        return {"files": [{"id": file}]}

    def _describe(self, form):
        self.unshared_lookups -= 1
        unshared = {"shares": {}} if self.unshared_lookups >= 0 else {}
        return {"file": self.files[form["file"]] | unshared}

    def _keep_pace(self, chat):
        self._conversation(chat)
        if self.is_too_fast(chat):
            raise Refusal("ratelimited", 429)

    def _conversation(self, chat):
        if chat not in self.channels:
            raise Refusal("channel_not_found")
        return self.channels[chat]

    def _find(self, chat, ts):
        for message in self._conversation(chat):
            if message["ts"] == ts:
                return message
        raise Refusal("message_not_found")

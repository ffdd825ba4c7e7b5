"""Stands in for Slack: the people in a workspace, and both ways in which their events arrive."""

import hashlib
import hmac
import json
from abc import abstractmethod
from urllib.parse import urlencode

from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.channels.slack.manifest import manifest
from tests.support.slack_markup import composed, escaped, styled
from tests.support.slack_socket import Link
from tests.support.slack_workspace import APP_TOKEN, BOT, CONVERSATIONS, TOKEN, Workspace
from tests.support.waiting import eventually

SIGNING_SECRET = "rehearsal-slack-signing-secret"
JSON, FORM = "application/json", "application/x-www-form-urlencoded"


def direct_chat(person):
    return f"D{person.id[1:]}"


class SlackApi(Workspace):
    def __init__(self):
        super().__init__()
        self.loses_events = False
        """As when nobody is there to take them."""
        self._last = []

    @property
    def settings(self):
        return {"slack_token": TOKEN, "slack_api_url": f"{self.url}/api"}

    @abstractmethod
    def transmit(self, kind, payload):
        """Returns what the acknowledgement carried."""

    def write(self, writing, **fields):
        chat = writing.group or direct_chat(writing.sender)
        head = writing.reply_to
        if head and not isinstance(head, str):
            head = head.thread or head.id
        files = [self.store(name, content) for name, content in writing.files.items()]
        if writing.voice:
            clip = {"subtype": "slack_audio", "duration_ms": 1000 * writing.voice_seconds}
            made_by = {"user": writing.sender.id}
            files.append(self.store("audio_message.m4a", writing.voice) | clip | made_by)
        content = composed(writing.text, BOT if writing.mentions_bot else None)
        if writing.styles:
            content = styled(writing)
        if writing.is_forwarded:
            shared = {"is_share": True, "text": escaped(writing.text), "files": files}
            content = {"text": "", "attachments": [shared]}
        elif files:
            content |= {"subtype": "file_share", "files": files}
        content = {"user": writing.sender.id, **content, **fields}
        message = self.record(chat, head or writing.thread, **content)
        channel_type, name = CONVERSATIONS[chat[0]]
        event = message | {"channel": chat}
        events = [(f"message.{name}", f"{name}:history", event | {"channel_type": channel_type})]
        if writing.mentions_bot and writing.group:
            events.append(("app_mention", "app_mentions:read", event | {"type": "app_mention"}))
        wanted = manifest(None)["settings"]["event_subscriptions"]["bot_events"]
        self.announce(*(e for kind, scope, e in events if kind in wanted and scope in self.scopes))
        return message["ts"]

    def edit(self, message, writing):
        content = composed(writing.text, BOT if writing.mentions_bot else None)
        edited = {"user": writing.sender.id, "ts": f"{int(self.clock.time())}.000000"}
        self._change(message, **content, edited=edited)

    def decorate(self, message):
        self._change(message, attachments=[{"from_url": "https://x.test", "text": "Plums"}])

    def _change(self, ts, **fields):
        [(chat, message)] = [
            (chat, each) for chat, all in self.channels.items() for each in all if each["ts"] == ts
        ]
        previous = dict(message)
        message |= fields
        event = {"type": "message", "subtype": "message_changed", "hidden": True}
        where = {"channel": chat, "channel_type": CONVERSATIONS[chat[0]][0]}
        versions = {"message": dict(message), "previous_message": previous}
        self.announce(event | where | versions | {"ts": f"{self.clock.time():.6f}"})

    def announce(self, *events):
        self._last = [("events_api", self.callback(event)) for event in events]
        self.redeliver()

    def callback(self, event):
        return {"type": "event_callback", "event_id": f"Ev{next(self.numbers)}", "event": event}

    def tap(self, message, label, sender):
        at = f"{int(self.clock.time())}.{next(self.numbers):06}"
        payload = {
            "type": "block_actions",
            "user": {"id": sender.id, "username": sender.name},
            "channel": {"id": message.chat},
            "message": self._find(message.chat, message.id),
            "actions": [{"type": "button", "value": message.buttons[label], "action_ts": at}],
        }
        self._last = [("interactive", payload)]
        self.redeliver()

    def command(self, text, sender, chat=None):
        [command] = manifest(None)["features"]["slash_commands"]
        payload = {
            "command": command["command"],
            "text": escaped(text) if command["should_escape"] else text,
            "user_id": sender.id,
            "channel_id": chat or direct_chat(sender),
            "trigger_id": f"{next(self.numbers)}.trigger",
        }
        self._last = [("slash_commands", payload)]
        return self.transmit(*self._last[0])

    def redeliver(self):
        for kind, payload in [] if self.loses_events else self._last:
            self.transmit(kind, payload)


class EventsApi(SlackApi):
    def __init__(self, path="/slack", secret=SIGNING_SECRET):
        super().__init__()
        self.request_url, self.secret = PUBLIC_URL + path, secret

    @property
    def settings(self):
        return {"slack_signing_secret": self.secret} | super().settings

    def signed(self, body, media_type=JSON, *, age=0, secret=None):
        timestamp = str(int(self.clock.time() - age))
        key = (self.secret if secret is None else secret).encode()
        digest = hmac.new(key, b":".join([b"v0", timestamp.encode(), body]), hashlib.sha256)
        return {
            "Content-Type": media_type,
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": f"v0={digest.hexdigest()}",
        }

    def transmit(self, kind, payload):
        if kind == "events_api":
            media_type, body = JSON, json.dumps(payload).encode()
        else:
            form = {"payload": json.dumps(payload)} if kind == "interactive" else payload
            media_type, body = FORM, urlencode(form).encode()
        status, text = self.wire.deliver(self.request_url, self.signed(body, media_type), body)
        if status != 200:
            self.violations.append(f"an event was answered {status}")
        return json.loads(text) if status == 200 and text else None


class SocketMode(SlackApi):
    def __init__(self):
        super().__init__()
        self.links = []
        """Those that are open, oldest first."""
        self.links_opened = 0
        self.acknowledgements = {}
        self._tickets = set()

    @property
    def settings(self):
        return {"slack_app_token": APP_TOKEN} | super().settings

    def __exit__(self, *details):
        super().__exit__(*details)
        for link in list(self.links):
            link.cut()

    def open_connection(self, _form):
        self._tickets.add(path := f"/link/?ticket=ticket-{next(self.numbers)}")
        return {"url": self.url.replace("http", "ws") + path}

    def answer(self, exchange):
        if not exchange.path.startswith("/link/"):
            super().answer(exchange)
            return
        self._tickets.remove(exchange.path)
        link = Link(exchange, lambda ack: self.acknowledgements.update({ack["envelope_id"]: ack}))
        self.links.append(link)
        self.links_opened += 1
        if len(self.links) > 10:
            self.violations.append("more than ten sockets")
        try:
            link.serve()
        finally:
            self.links.remove(link)

    def envelope(self, kind, payload):
        return {"type": kind, "envelope_id": f"envelope-{next(self.numbers)}", "payload": payload}

    def transmit(self, kind, payload):
        if not self.links:
            return None
        self.links[-1].send(envelope := self.envelope(kind, payload))
        return eventually(lambda: self.acknowledgements.get(envelope["envelope_id"]), 30).get(
            "payload"
        )


TRANSPORTS = {"slack-events": EventsApi, "slack-socket": SocketMode}

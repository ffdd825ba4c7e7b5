"""Stands in for Discord as people use it: what they write and tap, and where that is sent."""

import json
import time
from datetime import UTC, datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ringback_local.demo.fakes.chat_service import Person
from tests.support.discord_rest import (
    APPLICATION,
    BASE,
    BOT,
    DIRECT_CHANNEL,
    GUILD,
    TEXT_CHANNEL,
    THREAD,
    DiscordRest,
    Refusal,
)

PING, COMMAND, TAP = 1, 2, 3

_CATEGORY = "700100200300400501"
_MARKS = {"bold": "**", "italic": "*", "strike": "~~", "spoiler": "||", "code": "`"}
_ANSWER_SECONDS = 3
_PATIENCE_SECONDS = 30


class DiscordApi(DiscordRest):
    owner = Person("310200300400500601", "wren")
    stranger = Person("420300400500600702", "magpie")
    group = "700100200300400600"

    def __init__(self):
        super().__init__()
        self.key = Ed25519PrivateKey.generate()
        self.endpoint = None
        self.can_reach_endpoint = True
        self.answers = {}
        """What each interaction was answered, by its id."""
        self._unanswered = {}
        self._repeat = None
        self.channel_for(self.owner, self.group)
        self.routes |= {
            "GET /applications/@me": self._get_application,
            "PATCH /applications/@me": self._set_endpoint,
            r"POST /interactions/(\d+)/([\w-]+)/callback": self._on_callback,
        }

    @property
    def settings(self):
        return {"discord_token": self.token, "discord_api_url": self.url + BASE}

    @property
    def public_key(self):
        return self.key.public_key().public_bytes_raw().hex()

    def channel_for(self, sender, group=None, thread=None):
        if thread:
            channel = {"id": thread, "type": THREAD, "parent_id": group, "guild_id": GUILD}
        elif group:
            channel = {"id": group, "type": TEXT_CHANNEL, "parent_id": _CATEGORY, "guild_id": GUILD}
        else:
            channel = {"id": str(int(sender.id) + 1000), "type": DIRECT_CHANNEL}
        return self.channels.setdefault(channel["id"], channel)

    def write(self, writing, **changes):
        event = self.publish(self._message_for(writing) | changes)
        self._repeat = lambda: self.gateway.dispatch("MESSAGE_CREATE", event)
        return event["id"]

    def edit(self, message, writing):
        at = datetime.fromtimestamp(self.clock.time() + 0.000195, UTC).isoformat()
        self._change(message, content=self._message_for(writing)["content"], edited_timestamp=at)

    def decorate(self, message):
        """A preview or a pin leaves the time of any edit as it was, but for its last digits."""
        at = self._written(message).get("edited_timestamp")
        at = at and at.replace("195+", "000+")
        self._change(message, embeds=[{"title": "Plums"}], edited_timestamp=at)

    def _change(self, id, **fields):
        self._written(id).update(fields)
        event = self.as_event(self._written(id))
        self._repeat = lambda: self.gateway.dispatch("MESSAGE_UPDATE", event)
        self._repeat()

    def _written(self, id):
        return next(each for all in self.history.values() for each in all if each["id"] == id)

    def tap(self, message, label, sender):
        return self.interact(self.tap_on(message, label, sender))

    def redeliver(self):
        self._repeat()

    def tap_on(self, message, label, sender):
        data = {"component_type": 2, "custom_id": message.buttons[label]}
        channel = self.channels[message.thread or message.chat]
        return self._interaction(TAP, sender, channel, data) | {"message": {"id": message.id}}

    def command(self, name, text, sender, group=None, thread=None):
        [option] = self.commands[name]["options"]
        assert not option.get("required")
        options = {"options": [{"type": 3, "name": option["name"], "value": text}]} if text else {}
        channel = self.channel_for(sender, group, thread)
        return self._interaction(COMMAND, sender, channel, {"name": name, "type": 1, **options})

    def interact(self, interaction):
        """Returns its answer, or None if the bot is not connected."""
        id = interaction["id"]
        self._repeat = lambda: self.interact(interaction)
        if self.endpoint or self.gateway.is_connected:
            self._unanswered[id] = interaction, self.clock.time()
        if self.endpoint:
            status, body = self.post(self.endpoint, interaction)
            if status == 200:
                self._on_callback(json.loads(body), id, interaction["token"])
        else:
            self.gateway.dispatch("INTERACTION_CREATE", interaction)
            give_up_at = time.monotonic() + _PATIENCE_SECONDS
            while id in self._unanswered and time.monotonic() < give_up_at:
                time.sleep(0.005)
        if self._unanswered.pop(id, None):
            self.violations.append("an interaction was not answered")
        return self.answers.get(id)

    def signed(self, body, at=None, key=None):
        timestamp = str(int(self.clock.time()) if at is None else at)
        return {
            "Content-Type": "application/json",
            "X-Signature-Timestamp": timestamp,
            "X-Signature-Ed25519": (key or self.key).sign(timestamp.encode() + body).hex(),
        }

    def post(self, url, interaction, key=None):
        body = json.dumps(interaction).encode()
        return self.wire.deliver(url, self.signed(body, key=key), body)

    def _message_for(self, writing):
        channel = self.channel_for(writing.sender, writing.group, writing.thread)["id"]
        text = f"<@{BOT['id']}> " * writing.mentions_bot + writing.marked(_MARKS)
        body = {"content": text, "attachments": [*map(self._keep, writing.files.items())]}
        if writing.voice:
            note = self._keep(("voice-message.ogg", writing.voice))
            body["attachments"] = [note | {"duration_secs": writing.voice_seconds}]
            body["flags"] = 1 << 13
        author = _user(writing.sender)
        message = {"id": self.new_id(), "type": 0, "channel_id": channel, "author": author}
        if writing.is_forwarded:
            reference = {"type": 1, "message_id": self.new_id(), "channel_id": self.group}
            forward = {"message_reference": reference, "message_snapshots": [{"message": body}]}
            return message | forward | {"content": "", "attachments": []}
        if writing.reply_to:
            id = getattr(writing.reply_to, "id", writing.reply_to)
            reference = {"type": 0, "message_id": id, "channel_id": channel}
            replied = self._stored(channel, id)
            message |= {"type": 19, "message_reference": reference, "referenced_message": replied}
        return message | body

    def _interaction(self, kind, sender, channel, data):
        id, user = self.new_id(), _user(sender)
        where = {"user": user, "context": 1}
        if channel["type"] != DIRECT_CHANNEL:
            where = {"member": {"user": user}, "guild_id": GUILD, "context": 0}
        return where | {
            "id": id,
            "application_id": APPLICATION,
            "type": kind,
            "token": f"interaction-{id}",
            "channel_id": channel["id"],
            "channel": channel,
            "data": data,
        }

    def _get_application(self, _given):
        return {
            "id": APPLICATION,
            "verify_key": self.public_key,
            "flags": 1 << 19 if self.allows_message_content else 0,
            "interactions_endpoint_url": self.endpoint,
        }

    def _set_endpoint(self, given):
        url = given["interactions_endpoint_url"]
        if url and not (self.can_reach_endpoint and self._passes_inspection(url)):
            raise Refusal(400, 50035, "Invalid Form Body")
        self.endpoint = url
        return self._get_application(given)

    def _passes_inspection(self, url):
        ping = {"id": self.new_id(), "application_id": APPLICATION, "type": PING, "token": "ping"}
        status, body = self.post(url, ping)
        forged, _ = self.post(url, ping, Ed25519PrivateKey.generate())
        return (status, forged) == (200, 401) and json.loads(body) == {"type": 1}

    def _on_callback(self, answer, id, token):
        interaction, made_at = self._unanswered.get(id, (None, 0))
        if interaction is None or token != interaction["token"]:
            raise Refusal(404, 10062, "Unknown interaction")
        self.require(self.clock.time() - made_at <= _ANSWER_SECONDS, "an answer came too late")
        fitting = (4, 5, 6, 7) if interaction["type"] == TAP else (4, 5)
        self.require(answer["type"] in fitting, "that is no answer to this interaction")
        if answer["type"] in (4, 7):
            self.check_content(answer["data"])
        self.answers[id] = answer
        self.receipts.append(id)
        del self._unanswered[id]


class DiscordWithEndpoint(DiscordApi):
    @property
    def settings(self):
        return {"discord_public_key": self.public_key} | super().settings


def _user(person):
    return {"id": person.id, "username": person.name, "global_name": "A"}


TRANSPORTS = {"discord-gateway": DiscordApi, "discord-endpoint": DiscordWithEndpoint}

"""What the owner types, what a model asks for, and the events that come over a connection."""

import json
import unicodedata
from dataclasses import replace

from ringback_runtime.access.origin import Place
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.actions.table import ACTIONS, perform
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.channels.discord import messages, objects
from ringback_runtime.channels.signal import envelopes
from ringback_runtime.chat.commands.table import COMMANDS
from ringback_runtime.chat.inbound import receive
from ringback_runtime.chat.verdicts.parse import read_answer
from ringback_runtime.chat.voice_notes.transcribe import unmarked
from ringback_runtime.chat.words import take_word
from ringback_runtime.errors import RingbackError
from tests.fuzz import good_events
from tests.fuzz.target import target

_TYPED = (
    *(f"/{name} 1" for name in COMMANDS),
    *("yes $CODE", "no $CODE it is too soon", "confirm $CODE 123 456", "yes $CODE task", "2"),
    *("/new orchard count the plums", "/set quiet_hours 22:00-07:00", "/project orchard"),
    *("/agent builtin opus", "/issue It broke\nAt noon", "/remember decision Ten to a crate"),
    *("/recall ripe plums", "call me", "every weekday at eight, run the checks and text me"),
)


def _receive(rig, incoming, bot=None):
    rig.reset()
    receive(rig.context, bot or rig.bot, incoming)
    rig.carry_on()


@target(*_TYPED, examples=200)
def chat_messages(rig, text):
    text, owner = rig.filled(text.encode()).decode(), rig.telegram.owner.id
    place = Place(bot="telegram", chat=owner)
    _receive(rig, Incoming(id="1", place=place, sender=owner, at=rig.world.now, text=text))
    if rig.context.read().require(Approval, rig.code).state == "allowed":
        letters = filter(str.isprintable, unicodedata.normalize("NFKC", text))
        assert rig.code in "".join(letters).casefold()


@target("Yes bcdfg", "no, bcdfg: not now", "confirm bcdfg 123-456.", "y bcdfg #2", "yes bcdfg task")
def verdicts(_, text):
    if (answer := read_answer(text)) is None:
        return
    assert (answer.word == "no") == (take_word(text)[0] in ("no", "n"))
    if answer.looks_like_one:  # Its button must mean the same.
        tapped = read_answer(answer.as_on_a_button)
        assert (tapped.word, tapped.code) == (answer.word, answer.code)


@target("Slash new, count the plums.", "/stop 1", "!help", "yes please")
def dictated_commands(_, text):
    assert not unmarked(text).startswith(("/", "!"))


@target(*good_events.DISCORD_MESSAGES, takes=bytes)
def discord_gateway_messages(rig, data):
    """The listener has Python's own reading of the JSON, which lets more through."""
    try:
        given = json.loads(data)
    except (ValueError, RecursionError):
        given = data
    if message := objects.parse(messages.Message, given):
        bot = rig.context.settings.bots["discord"]
        place = objects.Channel(id=message.channel_id, type=objects.DIRECT).place(bot)
        _receive(rig, messages.read_message(message, place, "900100200300400500"), bot)


@target(*good_events.SIGNAL, takes=bytes, examples=100)
def signal_events(rig, data):
    """What is read joins a chat that is paired, to show that the core can take it."""
    if not (event := envelopes.parse_event(data)):
        return
    if incoming := envelopes.read_event(
        event, rig.bot, lambda _: data, envelopes.RecentFiles(), rig.world.now
    ):
        assert incoming.sender == event.envelope.source_uuid
        assert incoming.at <= rig.world.now
        _receive(rig, replace(incoming, sender=rig.telegram.owner.id))


_VALUES = {
    "task_id": 1,
    "schedule_id": 1,
    "project": "orchard",
    "agent": "builtin",
    "when": "every day at 8 am",
    "setting": "quiet_hours",
    "value": "22:00-07:00",
    "number": "+12025550123",
}
_BY_TYPE = {"string": "plums", "integer": 2, "number": 1.5, "boolean": True, "array": ["a.py"]}


def _arguments_for(action):
    def value(name, field):
        field = field.get("anyOf", [field])[0]
        return _VALUES.get(name) or field.get("enum", [_BY_TYPE.get(field.get("type"))])[0]

    fields = action.arguments.model_json_schema()["properties"]
    return {name: value(name, field) for name, field in fields.items()}


# Searching the web is all that an action does outside the store.
_ACTIONS = [[name, _arguments_for(each)] for name, each in ACTIONS.items() if name != "web_search"]


@target(*_ACTIONS, takes=bytes, examples=200)
def action_arguments(rig, data):
    try:
        name, arguments = json.loads(data)
    except (ValueError, TypeError, RecursionError):
        return
    if not isinstance(name, str) or name == "web_search":
        return
    rig.reset()
    try:
        result = rig.context.transact(lambda tx: perform(tx, AT_THE_TERMINAL, name, arguments))
    except RingbackError:
        assert not rig.store.changed
    else:
        json.dumps(result.data, default=str)
        rig.carry_on()

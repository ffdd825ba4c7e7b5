"""What the owner writes in files and settings, and the times that they give."""

import io
import json
import zipfile
from zoneinfo import ZoneInfo

import tomlkit

from ringback_local.agents.skills import installed_skills
from ringback_local.commands.base.actions import task_number, whole_number
from ringback_local.desk.settings_file import SettingsFile
from ringback_local.tools.declarations import declaration_in
from ringback_runtime.access.ids import to_id
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.policy_file import read_policy
from ringback_runtime.schedules.chat_request import read_sentence
from ringback_runtime.schedules.when import read_recurrence
from ringback_runtime.settings import remote_changes
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.pin import PinFile, is_pin_shaped
from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.settings.schema import Settings, is_secret
from ringback_runtime.settings.validation import typed_setting, validated
from ringback_runtime.settings.values import as_text
from ringback_runtime.store.archive import read_archive
from tests.fuzz.target import target
from tests.support.policy import rule
from tests.support.toolbench import source_of

REFUSED = [RingbackError]

_CONFIG = {
    "public_url": "https://ringback.example.test:8443/a",
    "allowed_callers": ["+1 202 555 0123"],
    "quiet_hours": "10pm-7am",
    "port": 8765,
    "speaking_rate": 15.5,
    "sms_enabled": True,
    "voice_mode": "Relay",
    "data_dir": "~/data",
    "signal_api_url": "http://localhost:8080",
    "upgrade_source": "https://git.example.test/ringback.git#main",
    "authenticator_secret": "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP",
    "instances": {"work": {"slack_token": "xoxb-123456", "discord_public_key": "ab" * 32}},
    "projects": {
        "orchard": {"path": "/orchard", "ask_commands": ["make"], "domains": ["a.example.test"]}
    },
}
_RULES = [
    rule("ask", "npm publish ...", projects=["orchard"]),
    rule("deny", path="db/**/*.sql", access="write", matches=["db/a/b.sql"]),
    rule("allow", "gh pr view *"),
]


def written(rig, name, data):
    """The name is never fuzzed."""
    make_directory((file := rig.scratch / name).parent)
    file.write_bytes(data)
    return file


def _as_toml(data):
    """A seed in JSON is changed value by value, and one in TOML word by word."""
    try:
        return tomlkit.dumps(dict(json.loads(data))).encode()
    except Exception:
        return data


@target(_CONFIG, tomlkit.dumps(_CONFIG), takes=bytes, refusals=REFUSED, examples=150)
def settings_files(rig, data):
    file = written(rig, "settings/config.toml", _as_toml(data))
    settings = Home({"RINGBACK_HOME": str(file.parent)}).settings()
    assert all(each.credential for each in settings.bots.values() if each.provider != "sms")


def _typed(name, field):
    return f"{name} {as_text(_CONFIG.get(name, field.get_default(call_default_factory=True)))}"


_NOT_TYPED = ("data_dir", "instances", "projects")
_TYPED = [
    *(_typed(*each) for each in Settings.model_fields.items() if each[0] not in _NOT_TYPED),
    *("data_dir ~/data", "time_zone europe/london", "quiet_hours 22.30 to 7"),
    *("quiet_hours 11pm-12", "quiet_hours noon-7am", "quiet_hours off"),
    "api_token export TOKEN='Bearer plums-and-pears-and-damsons'",
]


@target(*(each for each in _TYPED if each.partition(" ")[2]), refusals=REFUSED, examples=300)
def typed_settings(_, text):
    """What is saved must be read back as the same, or it would stop the next start."""
    name, _, typed = text.partition(" ")
    settings = typed_setting(name, typed)
    if name in Settings.model_fields and not is_secret(name):
        if (saved := settings.model_dump(mode="json")[name]) is None:
            return
        try:
            again = validated(tomlkit.parse(tomlkit.dumps({name: saved})).unwrap())
        except RingbackError as error:
            raise AssertionError(error) from None
        assert getattr(again, name) == getattr(settings, name)


@target("quiet_hours 22:00-07:00", "log_level debug", refusals=REFUSED)
def settings_from_the_service(rig, text):
    name, _, typed = text.partition(" ")
    before = rig.context.settings
    after = remote_changes.tuned(before, name, typed)
    changed = {each for each, value in after if value != getattr(before, each)}
    assert changed <= {name} & set(remote_changes.UNLOCKED_AT_FIRST)


@target({"rule": _RULES}, tomlkit.dumps({"rule": _RULES}), takes=bytes, refusals=REFUSED)
def policy_files(rig, data):
    file = written(rig, "settings/policy.toml", _as_toml(data))
    entries = read_policy(file, rig.context.settings.projects, rig.places.home)
    assert all(entry.as_rule(name).rating.level is entry.level for name, entry in entries.items())


@target("047729\n", "\ufeff12345678\r\n", takes=bytes, examples=20)
def pin_files(rig, data):
    pin = PinFile(written(rig, "pin", data)).read("")
    assert pin.source == "file"  # Or a damaged one would let a caller enrol.
    assert pin.digits is None or is_pin_shaped(pin.digits)


_TIMES = (
    *("every weekday at eight", "every 6 hours on weekends", "monthly on the 3rd at 18:30"),
    *("Mondays, Wed & fri at half past 7 pm", "every night at 11", "tuesday to friday at noon"),
    *("tomorrow at 7", "Fri 3 March 2028 at 9pm", "in an hour and a half", "tonight at 1"),
    *("every night at 2 except Sunday and 24-26 December", "every hour from 9 to 5 until May 3"),
    "starting Monday, every day at 9 but not in August",
)


@target(*_TIMES, refusals=REFUSED, examples=200)
def recurrences(rig, text):
    now, zone = rig.world.now, ZoneInfo("Europe/London")
    recurrence = read_recurrence(text, now, zone)
    first = recurrence.next_after(now, zone)
    second = recurrence.next_after(first, zone)
    assert first > now
    assert second is None or (second - first >= 3600 and not recurrence.is_once)
    try:  # What is said back must mean the same.
        assert read_recurrence(recurrence.words, now, zone).next_after(now, zone) == first
    except RingbackError as error:
        raise AssertionError(recurrence.words) from error


@target(*(f"In orchard, {when}, please run the checks and text me" for when in _TIMES))
def schedule_sentences(_, text):
    for is_sure in (False, True):
        if sentence := read_sentence(text, ["orchard", "a.b"], is_sure=is_sure):
            assert set(sentence.when) <= set(text)
            assert sentence.work in text


@target("#12", "12", refusals=REFUSED, examples=30)
def typed_numbers(_, text):
    assert 0 <= task_number(text) < 10**9
    assert whole_number(text.strip().removeprefix("#"), "") == task_number(text)


@target("telegram 5120034417", "slack u04ab12cd3e", "discord 81384788765712384", refusals=REFUSED)
def typed_ids(_, text):
    bot, _, typed = text.partition(" ")
    if bot in ("telegram", "slack", "discord", "signal"):
        id = to_id(bot, typed)
        assert id.isascii()
        assert to_id(bot, id) == id


_PARAMETERS = "kind: Annotated[Literal['a', 'b'], 'Which.'], most: int | None = 3, *, settings"


@target(
    source_of("count", parameters=_PARAMETERS),
    source_of("count", parameters="a: Optional[float]", marking="@tool(needs_pin=False)"),
    refusals=REFUSED,
    examples=100,
)
def tool_declarations(_, source):
    declaration = declaration_in(source, "count")
    assert declaration.needs_pin or "False" in source
    assert type(declaration).model_validate_json(declaration.model_dump_json()) == declaration


@target("---\nname: a\ndescription: >\n  Prunes: old\n  branches\n---\n", takes=bytes, examples=30)
def skill_files(rig, data):
    written(rig, ".claude/skills/pruning/SKILL.md", data)
    [skill] = installed_skills(rig.scratch).values()
    assert "\n" not in skill.description


_THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}


@target({"model": "a", "hooks": {"Stop": [_THEIRS]}}, takes=bytes, refusals=REFUSED)
def agents_settings_files(rig, data):
    """Adding the hook twice is as adding it once."""
    file, ours = written(rig, "settings.json", data), {"Stop": {"command": "our-mark"}}
    first = SettingsFile.read(file, "our-mark")
    second = SettingsFile.parse(file, first.text_of(first.with_ours(ours)), "our-mark")
    assert second.with_ours(ours) == second.values
    assert [event for event, _ in second.our_hooks()] == ["Stop"]


_LINE = {"kind": "note", "key": "a", "body": "{}", "listings": {"all": "1"}, "terms": "plum"}


def _zipped(records):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in (
            ("manifest.json", '{"ringback_archive": 1}'),
            ("records.jsonl", records),
        ):
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return content.getvalue()


class _NoFiles:
    def put(self, key, content):
        assert "/" not in key


@target(_LINE, _zipped(json.dumps(_LINE)), takes=bytes, examples=30)
def exports(rig, data):
    rig.reset()
    source = io.BytesIO(data if data.startswith(b"PK") else _zipped(data))
    try:
        read_archive(rig.store, _NoFiles(), source, replace=True)
    except RingbackError:
        assert not rig.store.changed

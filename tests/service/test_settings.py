"""What a call, a chat or an agent can and cannot do to the settings."""

import json

import pytest

from ringback_local.demo.environment import PIN
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Verb, start_job
from ringback_runtime.settings.bots import ChatSettings
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.remote_changes import BOUNDS
from ringback_runtime.settings.schema import Settings
from ringback_runtime.settings.validation import validated

WRITABLE = {
    "voice_mode": "gather",
    "speaking_rate": 12,
    "silence_seconds": 20,
    "key_pause_seconds": 3,
    "turn_pause_seconds": 1.5,
    "chat_batch_seconds": 5,
    "voice_model": "claude-sonnet-5-6",
    "builtin_model": "haiku",
    "task_timeout_seconds": 600,
    "check_timeout_seconds": 60,
    "tool_timeout_seconds": 30,
    "quiet_hours": "22:00-07:00",
    "log_level": "warning",
}
UNLOCKABLE = {
    "agent": "builtin",
    "time_zone": "Asia/Tokyo",
    "language": "de",
    "twilio_voice": "Polly.Amy",
    "detect_voicemail": False,
    "callback_attempts": 5,
    "desk_delay_seconds": 5,
    "other_chats_delay_seconds": 5,
    "call_delay_seconds": 5,
    "callback_delay_seconds": 5,
    "web_workers": 2,
    "keep_awake": False,
    "keep_ready_minutes": 10,
}
NEVER = {
    "credentials": [
        *("twilio_account_sid", "twilio_auth_token", "anthropic_api_key", "openai_api_key"),
        *(
            "authenticator_secret",
            "api_token",
            "push_key",
            "claude_sign_in",
            "aws_profile",
            "instances",
            *ChatSettings.model_fields,
        ),
    ],
    "the PIN": ["pin_failure_limit", "pin_failure_window_hours", "pin_lockout_minutes"],
    "callers and numbers": ["allowed_callers", "owner_number", "twilio_number"],
    "the briefing": ["briefing_before_pin", "learns_from_conversations"],
    "policy, sandbox and approvals": [
        *("projects", "ask_commands", "agent_environment", "acp_agents", "approval_timeout_hours"),
        *("claude_path", "codex_path", "locked_settings", "unlocked_settings", "mount_copies"),
    ],
    "spending and caps": [
        *("max_concurrent_tasks", "daily_task_cap", "task_budget_usd", "task_budget_tokens"),
        *("max_calls_per_hour", "max_phone_sessions", "notify_per_hour"),
        *("task_memory_gb", "task_process_limit", "copies_limit_gb"),
    ],
    "retention": ["transcript_retention_days", "task_retention_days", "report_link_hours"],
    "texting": ["sms_enabled", "sms_delay_seconds"],
    "the network": [
        *(
            "host",
            "port",
            "public_url",
            "push_services",
            "relay_url",
            "deployment",
            "aws_region",
            "machine_name",
        ),
        *("twilio_api_url", "anthropic_api_url", "openai_api_url", "tunnel"),
    ],
    "data paths": ["data_dir", "projects_folder", "whisper_model", "piper_voice"],
    "issues and upgrades": ["issue_repository", "upgrade_source"],
}
NEVER_UNLOCKED = [name for names in NEVER.values() for name in names]
OWNER = Caller(Trust.PIN)


def saved(world):
    return {file: file.read_bytes() for file in world.home.files if file.exists()}


def ask(world, name, value):
    arguments = {"setting": name, "value": str(value)}
    return world.context.transact(lambda tx: perform(tx, OWNER, "set_config", arguments))


def plant(world, name, value):
    """Puts a job straight into the store, past the action's own checks."""
    fields = {"subject": name, "arguments": json.dumps({"value": value}), "seconds": 9}
    world.context.transact(lambda tx: start_job(tx, OWNER, name, Verb.SET, **fields))


def test_every_setting_has_been_given_a_class():
    assert sorted([*WRITABLE, *UNLOCKABLE, *NEVER_UNLOCKED]) == sorted(Settings.model_fields)
    assert BOUNDS.keys() == WRITABLE.keys() | UNLOCKABLE.keys()


def test_the_never_unlock_list_holds_even_against_a_hand_edit(relay, ringback, work):
    names = [*NEVER_UNLOCKED, "instances.work.telegram_api_url"]
    relay.home.set("unlocked_settings", ",".join(names))
    before = saved(relay)
    for name in names:
        assert "never unlocks" in ringback("config.unlock", name)[1]
        for value in ("", "5"):
            status, said = ringback("config.set", name, "--value", value, as_service=True)
            assert (status, "only by the owner" in said) == (1, True), name
            with pytest.raises(RingbackError, match="only by the owner"):
                ask(relay, name, value)
        assert relay.stored("job") == []
        plant(relay, name, "5")
        work(relay)
    assert saved(relay) == before
    with pytest.raises(RingbackError, match="set the PIN with"):
        ask(relay, "pin", "123456")


def test_every_other_setting_follows_its_lock(relay, ringback, work):
    def is_refused(name, value):
        before = saved(relay)
        with pytest.raises(RingbackError, match=f"config.unlock {name}"):
            ask(relay, name, value)
        plant(relay, name, str(value))
        work(relay)
        status, _ = ringback("config.set", name, "--value", str(value), as_service=True)
        return (status, saved(relay)) == (1, before)

    del relay.installation.environment["RINGBACK_VOICE_MODE"]
    for name, value in (WRITABLE | UNLOCKABLE).items():
        if name in UNLOCKABLE:
            assert is_refused(name, value)
            assert ringback("config.unlock", name)[0] == 0
        ask(relay, name, value)
        work(relay)
        assert getattr(relay.context.settings, name) == value
        assert ringback("config.set", name, "--value", "", as_service=True)[0] == 0
        assert getattr(relay.context.settings, name) == Settings.model_fields[name].default
        assert ringback("config.lock", name)[0] == 0
        assert is_refused(name, value)


def test_no_limit_can_be_switched_off_and_nothing_saved_stops_a_start(environment, ringback):
    home = Home(environment)
    home.set("unlocked_settings", ",".join(UNLOCKABLE))
    before = home.config_file.read_bytes()
    for name, value in (WRITABLE | UNLOCKABLE).items():
        wrong = ["a b", 'x"\n[y', "\x1b", "\udc80", "x" * 101, "-1"]
        if type(value) is int:
            wrong += ["inf", "nan", "1e308", "9" * 50, "100000"]
            wrong += ["0", "0.001"] if "timeout" in name else []
        wrong += {"quiet_hours": ["00:00-23:59", "07:01-07:00"], "agent": ["nobody"]}.get(name, [])
        for typed in wrong:
            status, said = ringback("config.set", name, f"--value={typed}", as_service=True)
            assert (status, said.count("\n"), name in said) == (1, 1, True), (name, typed)
    assert home.config_file.read_bytes() == before


def test_the_owner_is_not_held_to_those_bounds_or_locks(terminal):
    terminal.output("config.lock", "task_timeout_seconds")
    terminal.output("config.set", "task_timeout_seconds", "--value", "999999")
    row = next(each for each in terminal.output("config.list").splitlines() if "999999" in each)
    assert row.split()[-1] == "locked"


def test_by_phone_it_takes_the_pin_and_then_effect(world, work):
    call = world.phone.dial()
    change = {"setting": "Silence seconds", "value": 30}
    assert "pin_required" in world.have_model_use(call, "set_config", **change)[0]
    assert world.stored("job") == []
    call.press(f"{PIN}#")
    call.hear("PIN accepted")
    world.have_model_use(call, "set_config", **change)
    work(world)
    call.hear("silence.seconds is now 30")
    assert world.context.settings.silence_seconds == 30
    assert "asked for silence_seconds" in str(world.stored("audit"))


def test_in_chat(relay, chat, work):
    for typed, outcome in (
        ("/set quiet_hours to 10pm-7am", "quiet_hours is now 22:00-07:00"),
        ("settings", "quiet_hours is 22:00-07:00"),
        ("/set quiet_hours 10:30-06:30", "in the morning or the evening"),
        ("/set quiet_hours off", "quiet_hours is now not set"),
        ("/set quiet_hours 11pm-12", "quiet_hours is now 23:00-00:00"),
        ("!set Quiet-Hours = default", "quiet_hours is now not set"),
        ("/set log_level debug", "It applies once I restart"),
        ("/set voice_mode gather", "RINGBACK_VOICE_MODE is set, and would override that"),
        ("/set daily_task_cap 1000", "only by the owner"),
        ("/set quite_hours 22-07", "did you mean quiet_hours"),
        ("/set", "Give a name and a value"),
    ):
        chat.say(typed)
        work(relay)
        chat.wait_for(outcome)
    assert "voice_mode" not in relay.home.config_file.read_text()


def test_a_voice_model_that_does_not_answer_is_not_saved(make_world, work):
    world = make_world(anthropic_api_key="one-that-is-refused")
    ask(world, "voice_model", "cloud-haiku")
    work(world)
    assert "voice_model is unchanged" in str(world.stored("notice"))
    assert "voice_model" not in world.home.sources()


@pytest.mark.parametrize(
    "text", ["set log_level debug", "restart", "upgrade flask", "issue 12 needs a fix", "publish"]
)
def test_words_for_the_agent_reach_it(relay, chat, text):
    chat.say(text)
    relay.sleep(5)
    assert (relay.task().description, relay.stored("job")) == (text, [])


def test_a_group_cannot_manage_ringback(relay, chat):
    relay.home.set("issue_repository", "me/ringback")
    chat.add_group()
    for text in (
        "/settings",
        "/set log_level debug",
        "/restart",
        "/upgrade",
        "/issue a",
        "/publish",
    ):
        chat.say(text, group=chat.group)
        relay.sleep(5)
        chat.wait_for("cannot be done from a group")
    assert relay.stored("job") == []


@pytest.mark.parametrize(
    ("name", "typed", "kept"),
    [
        ("issue_repository", " me/ringback ", "me/ringback"),
        ("issue_repository", "https://github.com/me/ringback/issues", "me/ringback"),
        ("issue_repository", "git@github.com:me/ringback.git", "me/ringback"),
        (
            "issue_repository",
            "https://git.example.test/me/ringback/",
            "git.example.test/me/ringback",
        ),
        ("issue_repository", "ringback", None),
        ("issue_repository", "--repo=me/ringback", None),
        ("upgrade_source", "git+https://example.test/r.git#v2", "https://example.test/r.git#v2"),
        ("upgrade_source", "git@example.test:me/r.git", "git@example.test:me/r.git"),
        ("upgrade_source", "file:///srv/my%20clone", "/srv/my clone"),
        ("upgrade_source", "ringback", None),
        ("upgrade_source", "http://example.test/r.git", None),
        ("upgrade_source", "https://a-token@example.test/r.git", None),
        ("upgrade_source", "ext::sh", None),
    ],
)
def test_a_repository_may_be_pasted_but_must_be_a_safe_one(name, typed, kept):
    if kept:
        assert getattr(validated({name: typed}), name) == kept
    else:
        with pytest.raises(RingbackError, match=name):
            validated({name: typed})

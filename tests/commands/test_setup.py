"""`setup` and `doctor`."""

from ringback_local.demo.environment import PIN, Server
from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.demo.fakes.twilio_api import ACCOUNT_SID, AUTH_TOKEN, OWNER_NUMBER
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import sole_use_of
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Project
from ringback_runtime.store.timers import Due, set_timer

ONLY_PIN = ("setup", "--only", "pin")


def test_setup_asks_checks_and_points_the_number_here(terminal, orchard, twilio):
    terminal.forget("pin", "allowed_callers", "public_url", "anthropic_api_key")
    terminal.forget("twilio_account_sid", "twilio_auth_token", "twilio_number")
    status, screen = terminal.converse(
        ["setup"],
        [
            *(("API key", "mistyped"), ("refused", API_KEY), ("first project", orchard.path)),
            *(("Check each task with `python3 -m unittest`", ""), ("draft a brief", "")),
            ("phone calls", "y"),
            *(("Choose a PIN", "123"), ("Choose a PIN", PIN), ("again", "111111")),
            *(("Choose a PIN", PIN), ("again", PIN)),
            *(("Your phone number", "555 0143"), ("country code", "+1 (202) 555-0143")),
            *(("account SID", ACCOUNT_SID), ("auth token", "mistyped")),
            *(("refused", ACCOUNT_SID), ("auth token", AUTH_TOKEN)),
            *(
                ("Which number", "+12025550188"),
                ("Which number", ""),
                ("https address", "desk.example.test/"),
            ),
            *(("Connect a chat", "SMS"), ("Connect a chat", "")),
        ],
    )
    assert status == 0, screen
    assert not any(secret in screen for secret in (PIN, AUTH_TOKEN, API_KEY))
    assert twilio.number["voice_url"] == "https://desk.example.test/twilio/voice"
    assert twilio.number["sms_url"] == "https://desk.example.test/twilio/sms"
    home = Home(terminal.environment)
    assert (home.pin().digits, home.settings().owner_number) == (PIN, "+12025550143")
    assert home.settings().projects["orchard"].check == "python3 -m unittest"
    found = terminal.checks()
    unwell = {name for name, (status, _) in found.items() if status != "ok"}
    assert unwell - {"sandbox"} == {"server", "desk", "checks"}  # The orchard's test fails.
    assert str(home.pin_file.path) in found["pin"][1]


def test_only_setup_at_a_terminal_replaces_the_pin_after_asking_twice(terminal, orchard):
    terminal.forget("pin")
    terminal.output("project.add", orchard.path)
    home = Home(terminal.environment)
    home.pin_file.replace(PIN)
    terminal.output("setup", stdin="y\ny\n111222\n111222\n")
    assert "ringback setup" in terminal.failure("config.set", "pin", "--stdin", stdin="111222")
    assert "needs a terminal" in terminal.failure(*ONLY_PIN, stdin="y\ny\n111222\n111222\n")
    assert "setup --only pin" in terminal.converse(["setup"], [("a chat", "")])[1]
    terminal.converse(ONLY_PIN, [("Replace it", "y"), ("sure", "n")])
    assert home.pin().digits == PIN
    typing = [("Choose", "111222"), ("again", "111222")]
    maker, order = (
        Caller(Trust.PIN, number=OWNER_NUMBER),
        {"when": "every hour", "description": "prune"},
    )
    Installation(terminal.environment).context().transact(
        lambda tx: perform(tx, maker, "schedule_task", order)
    )
    _, screen = terminal.converse(ONLY_PIN, [("Replace it", "y"), ("sure", "y"), *typing])
    assert "schedule 1 (every hour" in " ".join(screen.split())
    assert home.pin().digits == "111222"


def test_setup_without_a_terminal_names_what_is_missing(terminal):
    terminal.forget("public_url")
    assert "public_url not set" in terminal.failure("setup")


def test_setup_can_be_stopped_and_goes_on_with_what_is_missing(terminal, orchard):
    terminal.forget("anthropic_api_key", "twilio_account_sid", "twilio_auth_token", "twilio_number")
    status, screen = terminal.converse(["setup"], [("API key", API_KEY), ("first project", "\x04")])
    assert (status, "answers are saved" in screen) == (1, True)
    rest = [("first project", orchard.path), ("Check each", "n"), ("a brief", "")]
    status, screen = terminal.converse(["setup"], [*rest, ("phone calls", ""), ("a chat", "")])
    assert (status, "accepts the key" in screen, "ringback serve" in screen) == (0, True, True)


def test_a_half_done_phone_and_a_key_that_has_gone_bad_are_no_dead_ends(terminal, orchard):
    terminal.forget("anthropic_api_key", "twilio_auth_token", "twilio_number")
    terminal.output("project.add", orchard.path)
    Home(terminal.environment).set("anthropic_api_key", "revoked-since")
    answers = [("did not work", API_KEY), ("phone calls", "n"), ("a chat", "")]
    status, screen = terminal.converse(["setup"], answers)
    assert (status, "half set up" in screen) == (0, True), screen


def test_setup_told_not_to_ask_checks_the_key_even_at_a_terminal(terminal, twilio):
    assert terminal.converse(["setup", "--non-interactive"], [])[0] == 0
    assert twilio.number["voice_url"].endswith("/twilio/voice")
    terminal.environment["RINGBACK_ANTHROPIC_API_KEY"] = "mistyped"
    assert "refused the API key" in terminal.failure("setup", "--non-interactive")
    assert "one of: key" in terminal.failure("setup", "--only", "fax")


def test_doctor_finds_and_fixes(terminal):
    terminal.output("config.set", "port", "--value", "8000")
    (terminal.home / "ringback-config/config.toml").chmod(0o644)
    found = terminal.checks()
    assert (found["files"][0], found["twilio"][0]) == ("fail", "fail")
    assert "RINGBACK_PIN" in found["pin"][1]
    terminal.checks("--fix")
    assert "fail" not in {status for status, _ in terminal.checks().values()}


def test_doctor_reports_refused_credentials_and_bad_settings(terminal):
    terminal.environment |= dict.fromkeys(
        ("RINGBACK_TWILIO_AUTH_TOKEN", "RINGBACK_ANTHROPIC_API_KEY"), "mistyped"
    )
    found = terminal.checks()
    assert found["twilio"] == ("fail", "Twilio refused the account SID or auth token")
    assert found["model"] == ("fail", "Anthropic refused the API key")
    terminal.environment["RINGBACK_PORT"] = "high"
    assert "RINGBACK_PORT" in terminal.checks()["settings"][1]


def test_doctor_reaches_the_server_through_its_public_address(terminal, live):
    assert terminal.checks()["server"][0] == "warn"
    live.start()
    terminal.environment["RINGBACK_PUBLIC_URL"] = f"http://{live.server.wire.address}"
    assert terminal.checks()["server"][0] == "ok"
    terminal.environment["RINGBACK_PUBLIC_URL"] = live.twilio.url
    assert "check the tunnel" in terminal.checks()["server"][1]
    with Server(live.environment | {"RINGBACK_DATA_DIR": str(terminal.home / "other")}) as other:
        terminal.environment["RINGBACK_PUBLIC_URL"] = f"http://{other.wire.address}"
        assert "check the tunnel" in terminal.checks()["server"][1]


def test_doctor_warns_of_private_files_that_git_could_commit(terminal, orchard):
    terminal.output("config.set", "openai_api_key", "--stdin", stdin="a-dummy-key")
    assert terminal.checks()["folders"][0] == "ok"
    secrets = Home(terminal.environment).secrets_file
    secrets.symlink_to(secrets.rename(orchard.path / "dotfile.toml"))
    assert f"git could commit {orchard.path.resolve()}" in terminal.checks()["folders"][1]
    (orchard.path / ".gitignore").write_text("dotfile.toml\n")
    assert terminal.checks()["folders"][0] == "ok"


def test_doctor_tells_a_stuck_courier_from_one_that_is_not_running(terminal):
    installation = Installation(terminal.environment)
    installation.context().transact(lambda tx: set_timer(tx, Due.RING, "", tx.now - 3600))
    assert "waits for: ringback serve" in terminal.checks()["outbox"][1]
    terminal.forget("public_url")
    with sole_use_of(installation.data_dir):
        assert terminal.checks()["outbox"][0] == "fail"


def test_doctor_names_each_risky_setting(terminal, orchard):
    home = Home(terminal.environment)
    home.set_project("orchard", Project(path=orchard.path, domains=["*"]))
    risky = {"host": "0.0.0.0", "pin_failure_limit": "11", "agent_environment": "TZ, NPM_TOKEN"}
    for name, value in risky.items():
        home.set(name, value)
    status, detail = terminal.checks()["risks"]
    assert (status, [each.split()[0] for each in detail.split("; ")]) == (
        "warn",
        [*risky, "domains"],
    )
    assert "agents NPM_TOKEN;" in detail


def test_a_pin_that_was_mistyped_is_not_saved_or_shown(terminal):
    terminal.forget("pin")
    typing = [("Choose", "111222"), ("again", "111223"), ("Choose", "\x04")]
    _, screen = terminal.converse(ONLY_PIN, typing)
    assert (Home(terminal.environment).pin().source, "11122" in screen) == (None, False)


def test_a_second_question_comes_before_a_pin_is_replaced(terminal):
    terminal.forget("pin")
    Home(terminal.environment).pin_file.replace(PIN)
    _, screen = terminal.converse(ONLY_PIN, [("Replace it", "y"), ("(sure|Choose)", "\x04")])
    assert ("Are you sure" in screen, "Choose" in screen) == (True, False)


def test_doctor_names_a_trusted_project(terminal, orchard):
    Home(terminal.environment).set_project("orchard", Project(path=orchard.path, trusted=True))
    status, detail = terminal.checks()["trusted"]
    assert (status, "orchard" in detail) == ("warn", True)

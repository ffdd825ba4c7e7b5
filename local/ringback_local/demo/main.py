"""`demo`: the whole job, acted out against the real server and the real Claude Code."""

import os
import queue
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rich.prompt import Confirm

from ringback_local.demo import sample_project
from ringback_local.demo.chat_scene import carry_on_in_chat
from ringback_local.demo.environment import PIN, Server, stage_environment
from ringback_local.demo.fakes.phone import Phone, SimulatedCall
from ringback_local.demo.fakes.scripted_model import ScriptedModel
from ringback_local.demo.fakes.telegram_api import TelegramApi
from ringback_local.demo.fakes.twilio_api import TwilioApi
from ringback_local.demo.narration import line, scene
from ringback_local.machine.console import say
from ringback_local.machine.extras import install_extra
from ringback_local.machine.installation import Installation
from ringback_local.sandbox.availability import sandbox_problem
from ringback_runtime.errors import RingbackError
from ringback_runtime.phone import phrases
from ringback_runtime.settings.home import Home, variable_for
from ringback_runtime.settings.schema import Project

if TYPE_CHECKING:
    from ringback_local.demo.audio import Studio

_READING_RATE, _HURRIED_RATE = 60, 200
_PATIENCE_SECONDS = 600
_RESULT = r"Task 1 in orchard (is done|finished|failed|was interrupted)"
_CHOICES = "0 to leave it waiting"


def run_demo(environment: Mapping[str, str], *, live: bool, audio: Path | None = None) -> None:
    search_path = environment.get("PATH", os.defpath)
    if not shutil.which("git", path=search_path):
        raise RingbackError("the demo needs git; install it")
    owners_model = _owners_model(environment) if live else {}
    studio = _studio(environment, audio) if audio else None
    rate = _READING_RATE if sys.stdout.isatty() else _HURRIED_RATE
    _introduce(search_path, live=live)
    with (
        tempfile.TemporaryDirectory(prefix="ringback-demo-") as scratch,
        TwilioApi() as twilio,
        TelegramApi() as telegram,
        ScriptedModel() as model,
    ):
        folder = Path(scratch).resolve()
        staged = stage_environment(folder, search_path, twilio_url=twilio.url, model_url=model.url)
        staged |= {"RINGBACK_SPEAKING_RATE": str(rate), "RINGBACK_KEY_PAUSE_SECONDS": "0.5"}
        staged |= {variable_for(name): value for name, value in telegram.settings.items()}
        staged |= studio.variables if studio else {}
        project = sample_project.Orchard(folder, staged)
        project.script_the_fix(model, cue="test")  # Aloud, the other words may be misheard.
        project.script_the_follow_up(model)
        Home(staged).set_project("orchard", Project(path=project.path, check=sample_project.CHECK))
        with Server(staged | owners_model) as server:
            telegram.wire = server.wire
            phone = Phone(server.wire, rate, lambda text: line("Ringback", text))
            if studio:
                server.await_speech()
                phone = studio.phone(server.wire, Installation(staged))
            _ask_for_work(phone)
            while not _take_callback(phone, twilio, live=live):
                pass
            carry_on_in_chat(telegram, Installation(staged))
        _verify(project, live=live)
    if studio:
        say(f"The calls are in {audio}: {studio.save():.0f} seconds of 16-bit WAV.", "green")


def _studio(environment: Mapping[str, str], file: Path) -> "Studio":
    if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
        raise RingbackError(f"cannot write {file}; give --audio a file in a folder of yours")
    install_extra("speech")
    from ringback_local.demo.audio import Studio

    return Studio(Home(environment).settings(), file)


def _owners_model(environment: Mapping[str, str]) -> dict[str, str]:
    settings = Home(environment).settings()
    if not settings.anthropic_api_key:
        raise RingbackError(
            "--live needs a key; run: ringback config.set anthropic_api_key --stdin"
        )
    return {
        "RINGBACK_ANTHROPIC_API_KEY": settings.anthropic_api_key.get_secret_value(),
        "RINGBACK_ANTHROPIC_API_URL": settings.anthropic_api_url,
        "RINGBACK_VOICE_MODEL": settings.voice_model,
        "RINGBACK_TASK_BUDGET_USD": "1",
        "CLAUDE_CODE_MAX_RETRIES": "3",
    }


def _introduce(search_path: str, *, live: bool) -> None:
    say("Ringback's real server and the real Claude Code, in a scratch repository.", "bold")
    models = "The models are live, on your key." if live else "The model is scripted, not live."
    say(f"Twilio, Telegram and the owner are simulated. {models}")
    if problem := sandbox_problem(search_path):
        say(f"There is no sandbox here, so every command asks. To stop that, {problem}", "yellow")


def _ask_for_work(phone: Phone) -> None:
    scene("You ring Ringback")
    call = phone.dial()
    call.hear(phrases.KEY_PIN)
    _key_pin(call)
    call.hear(phrases.INVITATION)
    line("You", sample_project.REQUEST)
    call.say(sample_project.REQUEST)
    call.hear("Starting task 1")
    call.hang_up()
    scene("You hang up, and Claude Code gets to work")


def _take_callback(phone: Phone, twilio: TwilioApi, *, live: bool) -> bool:
    """True once the result has been heard."""
    try:
        placed = twilio.ringing.get(timeout=_PATIENCE_SECONDS)
    except queue.Empty:
        raise RingbackError("Ringback never rang back") from None
    scene("Your phone rings")
    call = phone.answer(placed)
    call.hear(phrases.PRESS_ANY_KEY)
    _press(call, "5")
    # With the PIN given, it is quicker to stay on the line for the next request.
    has_pin = False
    while _CHOICES in (said := call.hear(f"{_RESULT}|{_CHOICES}", _PATIENCE_SECONDS)):
        needs_pin = phrases.PIN_TO_APPROVE in said
        if phrases.REJECT_ONLY in said or (live and needs_pin and not _owner_agrees()):
            _press(call, "2")
        elif needs_pin:
            _key_pin(call)
            has_pin = True
            continue
        else:
            _press(call, "1")
        if live or not has_pin:
            call.hear(f"{phrases.APPROVED}|{phrases.REJECTED}|{phrases.ANSWERED}", to_the_end=False)
            call.hang_up()
            scene("You hang up")
            return False
    call.hang_up()
    return True


def _owner_agrees() -> bool:
    """A live agent's command would really run on this machine, outside any sandbox."""
    return sys.stdin.isatty() and Confirm.ask("Really approve that?", default=False)


def _verify(project: sample_project.Orchard, *, live: bool) -> None:
    scene("Afterwards")
    commits = project.pushed_commits()
    if len(commits) < 2:
        raise RingbackError("nothing reached the remote")
    for subject in reversed(commits[:-1]):
        say(f'The remote has a new commit: "{subject}".', "green")
    if live:
        return  # Running what a live agent wrote would be running it outside the sandbox.
    if not project.passes_as_pushed():
        raise RingbackError("the test still fails in a fresh clone")
    say("The test passes in a fresh clone of it.", "green")


def _key_pin(call: SimulatedCall) -> None:
    line("You", "(key the PIN, then #)")
    call.press(f"{PIN}#")


def _press(call: SimulatedCall, key: str) -> None:
    line("You", f"(press {key})")
    call.press(key)

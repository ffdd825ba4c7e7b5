"""Runs `demo`: a whole task on the real server and the real Claude Code, with a scripted owner."""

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
from ringback_local.demo.environment import PIN, Server, demo_environment
from ringback_local.demo.fakes.phone import Phone, SimulatedCall
from ringback_local.demo.fakes.scripted_model import DemoModel
from ringback_local.demo.fakes.telegram_api import DemoTelegram
from ringback_local.demo.fakes.twilio_api import DemoTwilio
from ringback_local.demo.narration import heading, line
from ringback_local.machine.console import say
from ringback_local.machine.extras import install_extra
from ringback_local.machine.installation import Installation
from ringback_local.sandbox.availability import sandbox_problem
from ringback_runtime.errors import RingbackError
from ringback_runtime.phone import phrases
from ringback_runtime.settings.home import Home, variable_for
from ringback_runtime.settings.schema import Project

if TYPE_CHECKING:
    from ringback_local.demo.audio import Recorder

# Characters spoken a second: slow enough to read at a terminal, and faster when nobody watches.
_READING_RATE, _HURRIED_RATE = 60, 200
_TIMEOUT_SECONDS = 600
_RESULT = r"Task 1 in orchard (is done|finished|failed|was interrupted)"
_CHOICES = "0 to leave it waiting"


def run_demo(environment: Mapping[str, str], *, live: bool, audio: Path | None = None) -> None:
    """Has a simulated owner start a task by phone, approve its push, and follow it up in chat.

    With `live`, the real models are used, on the owner's key. With `audio`, the calls are really
    spoken, and recorded in that file.
    """
    search_path = environment.get("PATH", os.defpath)
    if not shutil.which("git", path=search_path):
        raise RingbackError("the demo needs git; install it")
    live_variables = _live_model_variables(environment) if live else {}
    recorder = _make_recorder(environment, audio) if audio else None
    rate = _READING_RATE if sys.stdout.isatty() else _HURRIED_RATE
    _introduce(search_path, live=live)
    with (
        tempfile.TemporaryDirectory(prefix="ringback-demo-") as scratch,
        DemoTwilio() as twilio,
        DemoTelegram() as telegram,
        DemoModel() as model,
    ):
        folder = Path(scratch).resolve()
        variables = demo_environment(
            folder, search_path, twilio_url=twilio.url, model_url=model.url
        )
        variables |= {"RINGBACK_SPEAKING_RATE": str(rate), "RINGBACK_KEY_PAUSE_SECONDS": "0.5"}
        variables |= {variable_for(name): value for name, value in telegram.settings.items()}
        if recorder:
            variables |= recorder.variables
        project = sample_project.Orchard(folder, variables)
        project.script_the_fix(model, cue="test")  # Aloud, the other words may be misheard.
        project.script_the_follow_up(model)
        Home(variables).set_project(
            "orchard", Project(path=project.path, check=sample_project.CHECK)
        )
        with Server(variables | live_variables) as server:
            telegram.wire = server.wire
            phone = Phone(server.wire, rate, lambda text: line("Ringback", text))
            if recorder:
                server.await_speech()
                phone = recorder.phone(server.wire, Installation(variables))
            _ask_for_work(phone)
            while not _take_callback(phone, twilio, live=live):
                pass
            carry_on_in_chat(telegram, Installation(variables))
        _verify(project, live=live)
    if recorder:
        say(f"The calls are in {audio}: {recorder.save():.0f} seconds of 16-bit WAV.", "green")


def _make_recorder(environment: Mapping[str, str], file: Path) -> "Recorder":
    """Returns a recorder for this file, after installing the speech extra if it is missing."""
    if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
        raise RingbackError(f"cannot write {file}; give --audio a file in a folder of yours")
    install_extra("speech")
    from ringback_local.demo.audio import Recorder

    return Recorder(Home(environment).settings(), file)


def _live_model_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment variables that switch the demo to the owner's real key and model."""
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
    """Prints what is real in the demo and what is simulated, and warns if there is no sandbox."""
    say("Ringback's real server and the real Claude Code, in a scratch repository.", "bold")
    models = "The models are live, on your key." if live else "The model is scripted, not live."
    say(f"Twilio, Telegram and the owner are simulated. {models}")
    if problem := sandbox_problem(search_path):
        say(f"There is no sandbox here, so every command asks. To stop that, {problem}", "yellow")


def _ask_for_work(phone: Phone) -> None:
    """Plays the first call, in which the owner keys the PIN, asks for the fix and hangs up."""
    heading("You ring Ringback")
    call = phone.dial()
    call.hear(phrases.KEY_PIN)
    _key_pin(call)
    call.hear(phrases.INVITATION)
    line("You", sample_project.REQUEST)
    call.say(sample_project.REQUEST)
    call.hear("Starting task 1")
    call.hang_up()
    heading("You hang up, and Claude Code gets to work")


def _take_callback(phone: Phone, twilio: DemoTwilio, *, live: bool) -> bool:
    """Answers Ringback's next call, and approves or rejects the requests that it reads out.

    Returns True if the call gave the task's result, and False if another call is to come.
    """
    try:
        placed = twilio.ringing.get(timeout=_TIMEOUT_SECONDS)
    except queue.Empty:
        raise RingbackError("Ringback never rang back") from None
    heading("Your phone rings")
    call = phone.answer(placed)
    call.hear(phrases.PRESS_ANY_KEY)
    _press(call, "5")
    # With the PIN given, it is quicker to stay on the line for the next request.
    has_pin = False
    while _CHOICES in (said := call.hear(f"{_RESULT}|{_CHOICES}", _TIMEOUT_SECONDS)):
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
            heading("You hang up")
            return False
    call.hang_up()
    return True


def _owner_agrees() -> bool:
    """Asks the person at the terminal whether to approve a request. With no terminal, it is no.

    A live agent's command would really run on this machine, outside any sandbox.
    """
    return sys.stdin.isatty() and Confirm.ask("Really approve that?", default=False)


def _verify(project: sample_project.Orchard, *, live: bool) -> None:
    """Prints the commits that were pushed, and raises if there are none.

    Unless the agent was live, it also checks that the test passes in a fresh clone.
    """
    heading("Afterwards")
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
    """Prints that the owner keys the PIN, and keys it."""
    line("You", "(key the PIN, then #)")
    call.press(f"{PIN}#")


def _press(call: SimulatedCall, key: str) -> None:
    """Prints that the owner presses this key, and presses it."""
    line("You", f"(press {key})")
    call.press(key)

"""The demo's last scene: the task from the call goes on in a chat."""

import re
import subprocess

from ringback_local.demo.fakes.chat_service import ChatService, Shown, Writing
from ringback_local.demo.narration import line, scene
from ringback_local.demo.sample_project import FOLLOW_UP
from ringback_local.machine.installation import Installation
from ringback_local.processes.children import module_command

_PATIENCE_SECONDS = 600
_RESULT = r"^Task 1 in orchard (is done|finished|failed|was interrupted)"
_REQUEST = r"Send .*no [a-z]{5}"
_NEEDS_PIN = "needs your PIN"
_NEWS = f"{_RESULT}|{_REQUEST}|{_NEEDS_PIN}"


def carry_on_in_chat(chat: ChatService, installation: Installation) -> None:
    scene("Later, you write to your Telegram bot")
    _write(chat, "hello")
    code = _read(chat, "ringback pair").text.split()[-1]
    line("You", f"(run: ringback pair {code})")
    pairing = [*module_command("ringback_local"), "pair", code]
    subprocess.run(pairing, env=installation.environment, capture_output=True, check=True)
    _read(chat, "^Paired")
    _write(chat, f"task 1: {FOLLOW_UP}")
    _read(chat, "^Task 1 in orchard is (queued|running)")
    while re.search(_REQUEST, (message := _read(chat, _NEWS)).text):
        _tap(chat, message, next(iter(message.buttons)))
    if _NEEDS_PIN in message.text:  # Only a live agent asks for such a thing.
        _write(chat, "stop")
        _read(chat, "cancelled task 1")


def _write(chat: ChatService, text: str) -> None:
    line("You", text)
    chat.write(Writing(text, chat.owner))


def _tap(chat: ChatService, message: Shown, label: str) -> None:
    line("You", f"(tap {label})")
    chat.tap(message, label, chat.owner)


def _read(chat: ChatService, pattern: str) -> Shown:
    message = chat.wait_for(pattern, _PATIENCE_SECONDS)
    buttons = " ".join(f"[{label}]" for label in message.buttons)
    line("Ringback", f"{message.text}\n{buttons}".strip())
    return message

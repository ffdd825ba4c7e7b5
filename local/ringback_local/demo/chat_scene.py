"""Runs the demo's last part, in which the task from the call goes on in a Telegram chat."""

import re
import subprocess

from ringback_local.demo.fakes.chat_service import BotMessage
from ringback_local.demo.fakes.telegram_api import DemoTelegram
from ringback_local.demo.narration import heading, line
from ringback_local.demo.sample_project import FOLLOW_UP
from ringback_local.machine.installation import Installation
from ringback_local.processes.children import module_command

_TIMEOUT_SECONDS = 600
_RESULT = r"^Task 1 in orchard (is done|finished|failed|was interrupted)"
_PROGRESS = r"^Task 1 in orchard is (queued|running|waiting)"
_REQUEST = r"Send .*no [a-z]{5}"
_NEEDS_PIN = "needs your PIN"
_RESULT_OR_REQUEST = f"{_RESULT}|{_REQUEST}|{_NEEDS_PIN}"


def carry_on_in_chat(chat: DemoTelegram, installation: Installation) -> None:
    """Pairs the owner with the bot, sends task 1 a follow-up, and allows its requests.

    It returns when the task ends. A request that needs the PIN cancels the task.
    """
    heading("Later, you write to your Telegram bot")
    _write(chat, "hello")
    code = _read(chat, "ringback pair").text.split()[-1]
    line("You", f"(run: ringback pair {code})")
    pairing = [*module_command("ringback_local"), "pair", code]
    subprocess.run(pairing, env=installation.environment, capture_output=True, check=True)
    _read(chat, "^Paired")
    _write(chat, f"task 1: {FOLLOW_UP}")
    message = _read(chat, f"{_PROGRESS}|{_RESULT_OR_REQUEST}")
    if not re.search(_RESULT_OR_REQUEST, message.text):  # A quick answer has no progress before it.
        message = _read(chat, _RESULT_OR_REQUEST)
    while re.search(_REQUEST, message.text):
        _tap(chat, message, next(iter(message.buttons)))
        message = _read(chat, _RESULT_OR_REQUEST)
    if _NEEDS_PIN in message.text:  # Only a live agent asks for such a thing.
        _write(chat, "stop")
        _read(chat, "cancelled task 1")


def _write(chat: DemoTelegram, text: str) -> None:
    """Prints the owner's message, and sends it to the bot."""
    line("You", text)
    chat.say(text)


def _tap(chat: DemoTelegram, message: BotMessage, label: str) -> None:
    """Prints that the owner taps this button, and taps it."""
    line("You", f"(tap {label})")
    chat.tap(message, label, chat.owner)


def _read(chat: DemoTelegram, pattern: str) -> BotMessage:
    """Waits for a message from the bot that matches, prints it with its buttons, and returns it."""
    message = chat.wait_for(pattern, _TIMEOUT_SECONDS)
    buttons = " ".join(f"[{label}]" for label in message.buttons)
    line("Ringback", f"{message.text}\n{buttons}".strip())
    return message

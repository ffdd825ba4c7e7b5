"""The chat command that searches what was said before."""

from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.errors import RingbackError

_A_FEW_WORDS = r"(?!that\b)\S+(\s+\S+){0,5}"  # "Recall that we…" is for the agent.


def _recall(use: Use) -> None:
    """Runs `recall`, which searches earlier calls and tasks for the given words."""
    if not use.incoming.text:
        raise RingbackError('say what to look for, as in "recall staging server"')
    use.dialogue.say(use.dialogue.perform("recall", query=use.incoming.text).words)


COMMANDS = {
    "recall": Command(
        _recall, "recall WORDS", "searches earlier calls and tasks", _A_FEW_WORDS, in_groups=False
    )
}

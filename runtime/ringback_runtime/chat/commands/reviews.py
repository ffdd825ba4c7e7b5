"""The chat commands that get a second opinion on a task, and send its findings back."""

import re

from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import KNOWN_ACP_AGENTS, NATIVE_AGENTS

# "Review #12" is likelier to be about a pull request, so that is left to the agent.
_TASK = r"(?:task\s+#?)?([0-9]{1,9})"
_AN_AGENT = "|".join((*NATIVE_AGENTS, *KNOWN_ACP_AGENTS))
_ARGUMENTS = re.compile(rf"(?:{_TASK}\b)?\W*(?:(?:with|by)\s+)?(.*?)[.!]?", re.I | re.S)


def _review(use: Use) -> None:
    """Runs `review [N] [AGENT]`. The chat stays on its task, so that "keep" still means that."""
    dialogue, found = use.dialogue, _ARGUMENTS.fullmatch(use.incoming.text)
    assert found
    task_id = int(found[1]) if found[1] else use.replied_task or dialogue.focus.task
    hint = " For your agent's own command, send //review." if use.whole[:1] == "/" else ""
    try:
        result = dialogue.perform("review_task", task_id=task_id, agent=found[2] or None)
    except RingbackError as error:
        raise RingbackError(f"{error}.{hint}".removesuffix(".")) from None
    dialogue.mention(result.data["reviews"])
    dialogue.say(result.words + hint, task=result.data["task_id"])


def _findings(use: Use) -> None:
    """Runs `findings [N]`, which sends a review's findings back, and turns to that task."""
    dialogue = use.dialogue
    result = dialogue.perform("send_findings", task_id=use.task_id)
    dialogue.turn_to(result.data["task_id"])
    dialogue.say(result.words, task=result.data["task_id"])


COMMANDS = {
    "review": Command(
        _review,
        "review [N] [AGENT]",
        "has a second agent review a task's change",
        rf"(?:{_TASK}(?: (?:with |by )?(?:{_AN_AGENT}))?|(?:with|by) (?:{_AN_AGENT}))?[.!]?",
        is_agents_too=True,
    ),
    "findings": Command(
        _findings, "findings N", "sends a review's findings back to its task", rf"{_TASK}[.!]?"
    ),
}

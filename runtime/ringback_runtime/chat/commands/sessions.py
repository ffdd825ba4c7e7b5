"""The chat commands that list the owner's desk sessions, and take one over."""

import re
from dataclasses import replace

from ringback_runtime.chat.batches.collect import add_to_batch
from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.chat.words import is_marked
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.sessions import last_shown

_LIST_FRESH_SECONDS = 3600
_NUMBER = r"(?:over\s+)?(?:(?:session|number)\s+)?#?([0-9]{1,3})"
_ID = r"(?:over\s+)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_BREAK = r"(?:[:,.!](?:\s+|$)|$)"
_NAMED = rf"(?:{_NUMBER}|{_ID})(?:{_BREAK}|(\s+))(?:and\s+)?(.*)"
_BY_GIST = rf"over\s+([^:,\n]{{1,100}}?\s(?:one|session))(?:{_BREAK}|\s+(?=and\s))(?:and\s+)?(.*)"


def _sessions(use: Use) -> None:
    """Runs `sessions`. The job's result is the reply."""
    use.dialogue.perform("list_sessions")


def _take(use: Use) -> None:
    """Runs `take`, which names a session by its number, its id or its gist, then any message."""
    dialogue, text = use.dialogue, use.incoming.text
    if found := re.fullmatch(_NAMED, text, re.I | re.S):
        number, session_id, runs_on, message = found.groups()
        session = number or session_id
        if number and runs_on and not (is_marked(use.whole) or _was_just_shown(use)):
            # As in "take 2 screenshots".
            add_to_batch(dialogue, replace(use.incoming, text=use.whole), use.replied_task)
            return
    elif found := re.fullmatch(_BY_GIST, text, re.I | re.S):
        session, message = found.groups()
    else:
        session, _, message = text.partition(":")
    if use.incoming.attachments:
        raise RingbackError("take the session over first, and then send the files")
    if session.strip():
        dialogue.take_over(session, message)
    else:
        _sessions(use)


def _was_just_shown(use: Use) -> bool:
    """Returns whether this chat has lately been shown a list of sessions."""
    tx = use.dialogue.tx
    shown = last_shown(tx, use.dialogue.caller)
    return bool(shown and shown.ids and tx.now < shown.at + _LIST_FRESH_SECONDS)


COMMANDS = {
    "sessions": Command(_sessions, "sessions", "lists your sessions at the desk", in_groups=False),
    "take": Command(
        _take,
        "take N [MESSAGE]",
        "carries one of them on here, as a task",
        f"{_NAMED}|{_BY_GIST}",
        in_groups=False,
    ),
}

"""Declares the actions that list the owner's desk sessions, and take one over as a task.

Each starts a job, and Ringback reports the job's result when it ends.
"""

from pydantic import Field

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments, Result, action
from ringback_runtime.actions.tasks import require_every_number
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.sessions import Search, pass_on, wanted_by
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import LONGEST_INSTRUCTION


class WhichSession(Arguments):
    session: str = Field(
        min_length=1,
        max_length=200,
        description="Its number in the last list, or the word or two that the owner called it by.",
    )
    message: str = Field(
        "",
        max_length=LONGEST_INSTRUCTION,
        description="What to tell its agent. Leave it out if the owner asked for nothing more.",
    )


@action(Arguments, needs_key=False, quotes_others=False)
def list_sessions(tx: Transaction, caller: Caller, _arguments: Arguments) -> Result:
    """Lists the recent Claude Code and Codex sessions that the owner had at their desk."""
    return _search(tx, Search(caller=caller), "looking at your desk sessions")


@action(WhichSession, needs_key=False, quotes_others=False)
def take_session(tx: Transaction, caller: Caller, arguments: WhichSession) -> Result:
    """Takes over a session from the owner's desk, as a new task with its history. It need not
    have been listed: Ringback finds it, and asks if several fit."""
    require_every_number(caller, arguments.message)
    wanted = wanted_by(tx, caller, arguments.session)
    search = Search(caller=caller, wanted=wanted, message=arguments.message)
    return _search(tx, search, "finding that session")


def _search(tx: Transaction, search: Search, doing: str) -> Result:
    """Starts a search of the machines' sessions, or raises if none of them can look."""
    if not pass_on(tx, search):
        raise RingbackError("your desk sessions are on your machines, and none of those is online")
    return Result.under_way(doing)

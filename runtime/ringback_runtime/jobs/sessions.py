"""Finds the sessions that the owner has had with agents at the desk, and words them as a list.

Only a machine can read its sessions, so a search is a job that goes to each one in turn. Their
summaries are others' words, and are not kept: of a list that was shown, only the ids are stored.
"""

import re
import secrets
from collections.abc import Iterable

from pydantic import BaseModel

from ringback_runtime.access.trust import Caller
from ringback_runtime.channels.chat import Button
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, JobResult, Verb, start_job
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.desk_sessions import DeskSession
from ringback_runtime.tasks.machines import fleet_of, online
from ringback_runtime.text.spoken import speakable
from ringback_runtime.text.terms import terms_in

AGENTS = {"claude": "Claude Code", "codex": "Codex"}
"""The agents whose sessions can be taken over, with their programs' names."""
MOST_SHOWN = 8

_MOST_SPOKEN = 4
_MOST_LISTS = 50
_SEARCH_SECONDS = 60
_AWAITED_SECONDS = 8  # A request to the page waits for it.
_KEY = "all"
_FILLER = "one session conversation over desk please"


class Search(BaseModel):
    """The arguments of a job that looks for desk sessions, to list them or to take one over."""

    caller: Caller
    wanted: Prose = ""
    """The id or gist of the session to take over, or nothing if they are only to be listed."""
    message: Prose = ""
    found: list[DeskSession] = []
    asked: list[str] = []
    """The machines that have looked so far."""


class Shown(BaseModel):
    """The sessions on one numbered list, and when it was shown."""

    at: float
    ids: list[str]


class SessionLists(Record):
    """The list of sessions that each of the latest few chats and calls was last shown."""

    kind = "session_lists"

    shown: dict[str, Shown] = {}


def pass_on(tx: Transaction, search: Search) -> bool:
    """Queues a search for the next online machine. Returns False if they have all looked."""
    machine = min(online(tx).keys() - search.asked, default=None)
    if machine is None and (search.asked or fleet_of(tx).machines):  # `serve` has no fleet.
        return False
    _start(tx, search, machine, seconds=_SEARCH_SECONDS)
    return True


def ask_every_machine(tx: Transaction, caller: Caller) -> list[Job]:
    """Queues a search on each online machine, whose answer is that `Search` as JSON."""
    machines: Iterable[str | None] = online(tx) if fleet_of(tx).machines else [None]
    search = Search(caller=caller)
    return [_start(tx, search, m, seconds=_AWAITED_SECONDS, is_awaited=True) for m in machines]


def _start(tx: Transaction, search: Search, machine: str | None, **fields: object) -> Job:
    return start_job(
        tx,
        search.caller,
        f"sessions-{secrets.token_hex(8)}",
        Verb.SESSIONS,
        subject="your desk sessions",
        machine=machine,
        arguments=search.model_dump_json(context=tx.redact),
        **fields,
    )


def last_shown(tx: Transaction, caller: Caller) -> Shown | None:
    """Returns the list that this chat or call was last shown, if there is one."""
    lists = tx.get(SessionLists, _KEY)
    return lists.shown.get(_asker(caller)) if lists else None


def wanted_by(tx: Transaction, caller: Caller, said: str) -> str:
    """Returns the id that a number from the caller's last list stands for, or else `said`."""
    if not (number := re.fullmatch(r"#?([0-9]{1,3})", said)):
        return said
    if not ((shown := last_shown(tx, caller)) and shown.ids):
        raise RingbackError("ask for your sessions first, since a number means one on that list")
    if not 1 <= int(number[1]) <= len(shown.ids):
        raise RingbackError(f"the last list of sessions here goes from 1 to {len(shown.ids)}")
    return shown.ids[int(number[1]) - 1]


def matching(sessions: Iterable[DeskSession], wanted: str) -> list[DeskSession]:
    """Returns the sessions that have this id, or all of these words in their description."""
    terms = set(terms_in(wanted)).difference(terms_in(_FILLER))

    def has_words(session: DeskSession) -> bool:
        described = f"{session.summary} {session.project} {AGENTS[session.agent]}"
        return bool(terms) and terms.issubset(terms_in(described))

    return [each for each in sessions if each.id == wanted.lower() or has_words(each)]


def show(tx: Transaction, caller: Caller, opening: str, sessions: list[DeskSession]) -> JobResult:
    """Words sessions as a numbered list with buttons, and notes what the numbers now mean."""
    sessions = sessions[: _MOST_SPOKEN if caller.call else MOST_SHOWN]
    lists = tx.get(SessionLists, _KEY) or SessionLists(key=_KEY)
    lists.shown[_asker(caller)] = Shown(at=tx.now, ids=[each.id for each in sessions])
    lists.shown = dict(sorted(lists.shown.items(), key=lambda each: each[1].at)[-_MOST_LISTS:])
    tx.put(lists)
    lines, buttons = [opening], []
    for number, session in enumerate(sessions, 1):
        facts = (AGENTS[session.agent], age_of(session, tx.now), state_of(session))
        lines.append(f"{number}. {named(session, caller)} ({', '.join(facts)}).")
        buttons.append(Button(label=f"Take {number}", says=f"/take {session.id}"))
    if sessions and caller.place:
        lines.append('To carry one on here, send "take N", and anything that you want done.')
    offline = sorted(fleet_of(tx).machines.keys() - online(tx).keys())
    lines += [f"I could not look on {name}, which is offline." for name in offline]
    return JobResult((" " if caller.call else "\n").join(lines), buttons=tuple(buttons))


def named(session: DeskSession, caller: Caller) -> str:
    """Names a session by its gist, which is quoted or made fit to be spoken, and its project."""
    gist = speakable(session.summary).rstrip(".") if caller.call else f'"{session.summary}"'
    return f"{gist} in {session.project}" + (f" on {session.machine}" if session.machine else "")


def age_of(session: DeskSession, now: float) -> str:
    """Says how long ago a session was last used, as in "3 hours ago"."""
    for unit, seconds in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if (count := int(now - session.updated_at) // seconds) > 0:
            return f"{count} {unit}{'' if count == 1 else 's'} ago"
    return "just now"


def state_of(session: DeskSession) -> str:
    """Says whether a session is busy, open or closed, and names any task that took it over."""
    state = "open" if session.live else "closed"
    taken = f", taken over as task {session.task}" if session.task else ""
    return ("busy" if session.busy else state) + taken


def _asker(caller: Caller) -> str:
    return caller.call or (caller.place.key if caller.place else "terminal")

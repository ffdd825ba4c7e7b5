"""Relays one prompt from a waiting hook to the owner, and their answer back.

The hook is told to allow only when every approval was allowed, for the request that was asked, and
the policy has become no stricter. Any other ending, except the owner's no, leaves the prompt to be
answered on the screen.
"""

import json
import logging
import socket
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from ringback_local.agents.instructions import owners_answers, owners_no
from ringback_local.agents.policy import rating_of
from ringback_local.desk.events import Answer, Event
from ringback_local.desk.project import Location, location_of
from ringback_local.desk.to_requests import Ask, asks_in
from ringback_local.machine.installation import Installation
from ringback_runtime.approvals import desk
from ringback_runtime.approvals.approval import Approval, Desk
from ringback_runtime.approvals.questions import for_agent
from ringback_runtime.approvals.verdicts import release_denial, withdraw
from ringback_runtime.policy.request import Level, Rating
from ringback_runtime.policy.rules import strictest
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction

log = logging.getLogger(__name__)

ON_SCREEN = "it was dealt with at the desk"
STOPPED = "Ringback was stopped"

_HEARTBEAT_SECONDS = 0.25
_LOOK_SECONDS = 20

_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
_PATTERNS = ("*settings*.json", "managed-settings.d/*.json")

_PROMPTED = Rating(level=Level.ASK, rule="desk", reason="the program asked")


class Relay:
    """Puts one prompt from Claude Code or Codex to the owner, and gives the hook their answer."""

    def __init__(
        self, installation: Installation, machine: str | None, prompt: Event, hook: socket.socket
    ) -> None:
        self.prompt = prompt
        self.was_kept_on_screen = False
        """Whether the prompt could not be put to the owner at all."""
        self._installation = installation
        self._desk = Desk(program=prompt.source.name, machine=machine)
        self._hook = hook
        self._dialog = _Dialog(prompt)
        self._rules = _OwnRules(prompt)
        self._where = location_of(installation, prompt)
        self._asks = asks_in(prompt, self._where)
        self._ended_because: str | None = None
        self._look_at = 0.0

    def end(self, because: str) -> None:
        """Makes the relay give up without an answer, for this reason. Any thread may call it."""
        self._ended_because = because

    def see_through(self) -> None:
        """Opens the prompt's approvals, waits for verdicts, answers the hook, and closes them."""
        ratings = [self._rate(ask) for ask in self._asks]
        try:
            codes = self._installation.context().transact(partial(self._open, ratings))
        except _Unanswered as why:
            log.info("a prompt of %s's stays on the screen: %s", self._desk.program, why)
            self.was_kept_on_screen = True
            return
        because = "Ringback hit an error of its own"
        is_passed_on = False
        try:
            answer = self._answer_from(self._await_verdicts(codes), ratings)
            self._tell_hook(answer.model_dump_json())
            because, is_passed_on = "another of its requests was refused", True
        except _Unanswered as why:
            because = str(why)
        finally:
            self._hook.close()  # First, so that no dialog waits on the store.
            outcome = "passed on" if is_passed_on else f"not passed on, because {because}"
            close = partial(_close, codes, because, outcome)
            self._installation.context().insist(
                close, give_up=lambda: self._ended_because == STOPPED
            )

    def _rate(self, ask: Ask) -> Rating:
        """Returns the policy's present rating of one of the prompt's requests."""
        return desk_rating(self._installation, ask, self._where)

    def _open(self, ratings: list[Rating], tx: Transaction) -> list[str]:
        """Opens an approval for each of the prompt's requests, and returns their codes.

        It opens all of them or none, so that one phone call covers them.
        """
        if not self._asks:
            raise _Unanswered("it cannot be answered faithfully from elsewhere")
        self._require_dialog_or_away(tx)
        codes = []
        for ask, rating in zip(self._asks, ratings, strict=True):
            if rating.level is Level.DENY:
                raise _Unanswered(rating.reason)
            approval = desk.open_prompt(tx, self._desk, self._where.name, ask.request, rating)
            if approval is None:
                raise _Unanswered("it cannot be put to the owner")
            codes.append(approval.key)
        return codes

    def _await_verdicts(self, codes: list[str]) -> list[Approval]:
        """Waits until the approvals are decided, keeping the hook alive."""
        with closing(self._installation.wakeups.listen(Topic.WORKER)) as changes:
            while True:
                self._tell_hook("")
                if time.monotonic() >= self._look_at:  # A wake-up may have been lost.
                    self._look_at = time.monotonic() + _LOOK_SECONDS
                elif not changes.wait(_HEARTBEAT_SECONDS):
                    continue
                if decided := self._look(codes):
                    return decided

    def _look(self, codes: list[str]) -> list[Approval] | None:
        """Returns the approvals once one is refused or all are answered, and None until then.

        A denial may be held briefly for its reason. Raises `_Unanswered` if one has expired or
        been withdrawn.
        """
        view = self._installation.context().read()
        approvals = [view.require(Approval, code) for code in codes]
        if any(each.state in ("expired", "withdrawn") for each in approvals):
            raise _Unanswered("the prompt went back to the screen")
        if held := [each.held_until - view.now for each in approvals if each.held_until > view.now]:
            self._look_at = min(self._look_at, time.monotonic() + min(held))
            return None
        if _refusal_in(approvals) or all(each.state != "pending" for each in approvals):
            return approvals
        self._require_dialog_or_away(view)
        return None

    def _require_dialog_or_away(self, tx: Transaction) -> None:
        """Raises if waiting would hide the prompt from an owner who is at their desk."""
        if not self.prompt.has_dialog and not desk.is_away(tx):
            raise _Unanswered("you are at the desk")

    def _answer_from(self, approvals: list[Approval], ratings: list[Rating]) -> Answer:
        """Turns the verdicts into the hook's answer. Raises if a request or its risk changed."""
        if refusal := _refusal_in(approvals):
            return Answer(allow=False, message=refusal)
        answers = {}
        for index, (ask, approval) in enumerate(zip(self._asks, approvals, strict=True)):
            # Hours may have passed, and what the same words would do may have changed.
            is_no_stricter = self._rate(ask).level in (Level.ASK, ratings[index].level)
            if approval.request != ask.request or not is_no_stricter:
                raise _Unanswered("things changed while you were deciding")
            if ask.request.options:
                answers[ask.request.subject] = for_agent(ask.request, approval.reply)
        return Answer(allow=True, answers=answers, is_bare=self._rules.need_bare_allow())

    def _tell_hook(self, line: str) -> None:
        """Sends the hook a line, or raises `_Unanswered` if the prompt is no longer waiting.

        An empty line tells the hook that Ringback is alive, and finds out whether the hook is.
        """
        if self._ended_because:
            raise _Unanswered(self._ended_because)
        with suppress(OSError):
            if not self._dialog.has_closed():
                self._hook.sendall(f"{line}\n".encode())
                return
        raise _Unanswered(ON_SCREEN)


def desk_rating(installation: Installation, ask: Ask, where: Location) -> Rating:
    """Returns the policy's rating of a request from the owner's own Claude Code or Codex.

    It is never `allow`: the owner's own settings made the program ask, so only they may answer.
    """
    ratings = [
        rating_of(installation, request, where.places, where.project, is_owners=False)
        for request in ask.rated_as or [ask.request]
    ]
    return strictest([*ratings, _PROMPTED])


class _Dialog:
    """Notices a yes on Claude Code's screen, which no hook hears of until the tool has finished.

    Each session keeps its status in a file. That is not a documented interface, so it is only ever
    a reason to withdraw a prompt sooner, and a file that cannot be understood is ignored.
    """

    def __init__(self, prompt: Event) -> None:
        pid = prompt.environment.get("CLAUDE_PID", "")
        file = prompt.source.folder(prompt.environment) / "sessions" / f"{pid}.json"
        self._file = file if prompt.has_dialog and pid.isdecimal() else None
        self._has_opened = False

    def has_closed(self) -> bool:
        """Returns whether the session was seen waiting on a dialog, and has since moved on."""
        status = self._status()
        self._has_opened |= status == "waiting"
        return self._has_opened and status in ("busy", "idle")

    def _status(self) -> object:
        """Returns the status in the session's file, or None if it cannot be read."""
        if self._file is None:
            return None
        try:
            return json.loads(self._file.read_bytes())["status"]
        except (OSError, ValueError, LookupError, TypeError):
            return None


class _OwnRules:
    """Decides from the owner's Claude Code rules whether an allow must omit the tool's input.

    Claude Code applies those rules before it prompts. A bare allow from a hook then overrides a
    deny rule that has been added since. An allow that returns the input has the rules applied
    again, but then an ask rule asks again, on the screen. So a bare allow is used only for an owner
    who has ask rules, and only while no file of rules has changed.
    """

    def __init__(self, prompt: Event) -> None:
        starts = map(Path, (prompt.cwd, prompt.environment.get("CLAUDE_PROJECT_DIR", prompt.cwd)))
        projects = {each / ".claude" for start in starts for each in (start, *start.parents)}
        self._folders = {prompt.source.folder(prompt.environment), *projects, *_MANAGED}
        self._at_first = self._contents()

    def need_bare_allow(self) -> bool:
        """Returns whether the owner may have ask rules, and no file of rules has changed."""
        may_ask = any(b'"ask"' in content for content in (self._at_first or {}).values())
        return may_ask and self._contents() == self._at_first

    def _contents(self) -> dict[Path, bytes] | None:
        """Returns the contents of each of Claude Code's settings files, or None on an error."""
        files = (file for each in self._folders for name in _PATTERNS for file in each.glob(name))
        try:
            return {file: file.read_bytes() for file in files if file.is_file()}
        except OSError:
            return None


class _Unanswered(Exception):
    """Raised when the hook will be given no answer. Its message is written to follow "because"."""


def _refusal_in(approvals: list[Approval]) -> str | None:
    """Returns the words that tell the agent of the owner's refusal, if they have refused.

    As in a task, questions are refused only once each has had "None of these".
    """
    denied = [each for each in approvals if each.state == "denied"]
    if not denied:
        return None
    if not denied[0].request.options:
        return owners_no(denied[0].reason)
    is_refused = denied == approvals and not any(each.reply for each in approvals)
    return owners_answers(approvals) if is_refused else None


def _close(codes: list[str], because: str, outcome: str, tx: Transaction) -> None:
    """Withdraws the approvals that still wait, and records `outcome` for the answered ones."""
    for code in codes:
        withdraw(tx, code, because)
        if (approval := tx.require(Approval, code)).state in ("allowed", "denied"):
            release_denial(tx, approval, "", "Ringback")  # Nothing is left to take a reason.
            desk.record_outcome(tx, approval, outcome)

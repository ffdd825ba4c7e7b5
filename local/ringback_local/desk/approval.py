"""Sees one prompt through, from the waiting hook to the owner and back.

The hook is told to allow only when every approval was allowed, for the request that was asked, and
the policy has become no stricter. Any other ending but the owner's no leaves it to the screen.

Notices a yes on Claude Code's screen, which no hook hears of until the tool has finished.

Each session keeps its status in a file. That is not a documented interface, so it is only ever a
reason to withdraw a prompt sooner, and a file that cannot be understood says nothing.

Tells when an allow must be bare, because of the owner's own rules for Claude Code.

Claude Code applies them before it prompts. A bare allow from a hook then overrides a deny rule that
has been added since. An allow that returns the input has the rules applied again, but then an ask
rule asks again, on the screen. So the first is used only by an owner who has ask rules, and
only while no file of rules has changed.

Rates a desk's prompt.
"""

import json
import logging
import socket
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from ringback_local.agents.policy import rating_of
from ringback_local.desk.events import Answer, Event
from ringback_local.desk.project import Whereabouts, whereabouts_of
from ringback_local.desk.to_requests import Ask, asks_in, label_of
from ringback_local.machine.installation import Installation
from ringback_runtime.approvals import desk
from ringback_runtime.approvals.approval import Approval, Desk
from ringback_runtime.approvals.verdicts import withdraw
from ringback_runtime.policy.request import Level, Rating
from ringback_runtime.policy.rules import strictest
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction

log = logging.getLogger(__name__)

ON_SCREEN = "it was dealt with at the desk"

_BEAT_SECONDS = 0.25
_RENEW_SECONDS = desk.LEASE_SECONDS / 4

_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
_PATTERNS = ("*settings*.json", "managed-settings.d/*.json")

_PROMPTED = Rating(level=Level.ASK, rule="desk", reason="the program asked")


class Dialog:
    def __init__(self, prompt: Event) -> None:
        pid = prompt.environment.get("CLAUDE_PID", "")
        file = prompt.source.folder(prompt.environment) / "sessions" / f"{pid}.json"
        self._file = file if prompt.has_dialog and pid.isdecimal() else None
        self._has_opened = False

    def has_closed(self) -> bool:
        status = self._status()
        self._has_opened |= status == "waiting"
        return self._has_opened and status in ("busy", "idle")

    def _status(self) -> object:
        try:
            return self._file and json.loads(self._file.read_bytes())["status"]
        except (OSError, ValueError, LookupError, TypeError):
            return None


class OwnRules:
    def __init__(self, prompt: Event) -> None:
        starts = map(Path, (prompt.cwd, prompt.environment.get("CLAUDE_PROJECT_DIR", prompt.cwd)))
        projects = {each / ".claude" for start in starts for each in (start, *start.parents)}
        self._folders = {prompt.source.folder(prompt.environment), *projects, *_MANAGED}
        self._at_first = self._contents()

    def need_bare_allow(self) -> bool:
        may_ask = any(b'"ask"' in content for content in (self._at_first or {}).values())
        return may_ask and self._contents() == self._at_first

    def _contents(self) -> dict[Path, bytes] | None:
        files = (file for each in self._folders for name in _PATTERNS for file in each.glob(name))
        try:
            return {file: file.read_bytes() for file in files if file.is_file()}
        except OSError:
            return None


class _Unanswered(Exception):
    """No answer will be passed on. It holds the reason, to follow "because"."""


class Relay:
    def __init__(
        self, installation: Installation, machine: str | None, prompt: Event, hook: socket.socket
    ) -> None:
        self.prompt = prompt
        self._installation = installation
        self._desk = Desk(program=prompt.source.name, machine=machine)
        self._hook = hook
        self._dialog = Dialog(prompt)
        self._rules = OwnRules(prompt)
        self._where = whereabouts_of(installation, prompt)
        self._asks = asks_in(prompt, self._where)
        self._ended_because: str | None = None

    def end(self, because: str) -> None:
        """From any thread."""
        self._ended_because = because

    def see_through(self) -> None:
        ratings = [self._rate(ask) for ask in self._asks]
        try:
            codes = self._installation.context().transact(partial(self._open, ratings))
        except _Unanswered as why:
            log.info("a prompt of %s's stays on the screen: %s", self._desk.program, why)
            return
        because = "Ringback hit an error of its own"
        is_passed_on = False
        try:
            answer = self._answer_from(self._await_verdicts(codes), ratings)
            self._tell_hook(answer.model_dump_json())
            because, is_passed_on = "another of its questions was refused", True
        except _Unanswered as why:
            because = str(why)
        finally:
            self._hook.close()  # First, so that no dialog waits on the store.
            outcome = "passed on" if is_passed_on else f"not passed on, because {because}"
            self._installation.context().transact(partial(_close, codes, because, outcome))

    def _rate(self, ask: Ask) -> Rating:
        return desk_rating(self._installation, ask, self._where)

    def _open(self, ratings: list[Rating], tx: Transaction) -> list[str]:
        """All of its questions at once, so that one call covers them, or else none."""
        if not self._asks:
            raise _Unanswered("it cannot be answered faithfully from elsewhere")
        self._require_no_hindrance(tx)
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
        with closing(self._installation.wakeups.listen(Topic.WORKER)) as changes:
            renew_at = 0.0
            while True:
                self._tell_hook("")
                if is_due := time.monotonic() >= renew_at:
                    renew_at = time.monotonic() + _RENEW_SECONDS
                    self._installation.context().transact(partial(_renew, codes))
                if (is_due or changes.wait(_BEAT_SECONDS)) and (decided := self._look(codes)):
                    return decided

    def _look(self, codes: list[str]) -> list[Approval] | None:
        view = self._installation.context().read()
        approvals = [view.require(Approval, code) for code in codes]
        if any(each.state in ("expired", "withdrawn") for each in approvals):
            raise _Unanswered("the prompt went back to the screen")
        if any(map(_is_refusal, approvals)) or all(each.state != "pending" for each in approvals):
            return approvals
        self._require_no_hindrance(view)
        return None

    def _require_no_hindrance(self, tx: Transaction) -> None:
        if not self.prompt.has_dialog and not desk.is_away(tx):
            raise _Unanswered("you are at the desk")

    def _answer_from(self, approvals: list[Approval], ratings: list[Rating]) -> Answer:
        if refused := next(filter(_is_refusal, approvals), None):
            return Answer(allow=False, message=_owners_no(refused))
        answers = {}
        for index, (ask, approval) in enumerate(zip(self._asks, approvals, strict=True)):
            # Hours may have passed, and what the same words would do may have changed.
            is_no_stricter = self._rate(ask).level in (Level.ASK, ratings[index].level)
            if approval.request != ask.request or not is_no_stricter:
                raise _Unanswered("things changed while you were deciding")
            if ask.request.options:
                choice = approval.choice if approval.state == "allowed" else None
                words = approval.reason if choice is None else label_of(self.prompt, index, choice)
                answers[ask.request.subject] = words
        return Answer(allow=True, answers=answers, is_bare=self._rules.need_bare_allow())

    def _tell_hook(self, line: str) -> None:
        """An empty line tells it that Ringback is alive, and finds out whether it is."""
        if self._ended_because:
            raise _Unanswered(self._ended_because)
        with suppress(OSError):
            if not self._dialog.has_closed():
                self._hook.sendall(f"{line}\n".encode())
                return
        raise _Unanswered(ON_SCREEN)


def _is_refusal(approval: Approval) -> bool:
    """Words that come with a no to a question are the owner's own answer to it."""
    is_own_answer = approval.request.kind == "question" and approval.reason
    return approval.state == "denied" and not is_own_answer


def _owners_no(approval: Approval) -> str:
    if approval.reason:
        return f"The owner said no, and added: {approval.reason}"
    if approval.request.options:
        return f"The owner chose none of the options for: {approval.request.subject}"
    return "The owner said no. Do not look for another way to do it."


def _renew(codes: list[str], tx: Transaction) -> None:
    for code in codes:
        desk.renew(tx, code)


def _close(codes: list[str], because: str, outcome: str, tx: Transaction) -> None:
    for code in codes:
        withdraw(tx, code, because)
        if (approval := tx.require(Approval, code)).state in ("allowed", "denied"):
            desk.record_outcome(tx, approval, outcome)


def desk_rating(installation: Installation, ask: Ask, where: Whereabouts) -> Rating:
    """Never `allow`: the owner's own settings made the program ask, so only they may answer."""
    ratings = [
        rating_of(installation, request, where.places, where.project, is_owners=False)
        for request in ask.rated_as or [ask.request]
    ]
    return strictest([*ratings, _PROMPTED])

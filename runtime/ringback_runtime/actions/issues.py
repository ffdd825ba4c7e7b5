"""Declares the actions that draft and file an issue about Ringback itself.

Only a draft can be filed, exactly as it was shown to the owner, and only after they have answered.
"""

import hashlib
import re
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from ringback_runtime import audit
from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments, Result, action
from ringback_runtime.calls.transcript import History, Said
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, Verb, discard_job, start_job
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import fleet_of, project_names
from ringback_runtime.text.digits import without_long_numbers
from ringback_runtime.text.literal import visible
from ringback_runtime.text.redactor import REDACTED
from ringback_runtime.text.spoken import speakable_in_full

_DRAFT = "issue-draft"
_FILING_SECONDS = 120
_PERSONAL = r"\w+://\S+|[\w.+-]+@[\w-]+\.[\w.-]*\w|(?<!\S)\W?~?/[^\s/]+/\S*|\b\d+(?:\.\d+){3}\b"


class Report(Arguments):
    title: str = Field(min_length=1, max_length=100)
    description: str = Field(
        "", max_length=1000, description="What went wrong, in the owner's own words."
    )


class WhichDraft(Arguments):
    code: str = Field(max_length=20, description="From draft_issue.")


class Issue(BaseModel):
    """A drafted issue, with the call and the turn on which it was drafted."""

    repository: str
    title: str
    body: str
    call: str | None
    turn: int | None
    """The turn on which the caller had last spoken when the draft was made."""


@action(Report, needs_key=False, quotes_others=False)
def draft_issue(tx: Transaction, caller: Caller, arguments: Report) -> Result:
    """Drafts a bug report about Ringback itself, never about a project, and reads it out. It
    publishes nothing."""
    issue = Issue(
        repository=issue_repository(tx.settings),
        title=_anonymised(tx, arguments.title),
        body=_anonymised(tx, arguments.description),
        call=caller.call,
        turn=_last_caller_turn(tx, caller),
    )
    discard_job(tx, _DRAFT)
    about = {"subject": "an issue", "arguments": issue.model_dump_json(), "is_draft": True}
    draft = start_job(tx, caller, _DRAFT, Verb.ISSUE, seconds=0, **about)
    words = (
        f"I would publish this in {issue.repository}, with my version number."
        f" Title: {issue.title}. Text: {issue.body or 'none'}. Shall I?"
    )
    shown = issue.model_dump(include={"repository", "title", "body"})
    return Result({"code": _code_of(draft), **shown}, words, always_said=True)


def _publishing(tx: Transaction, _caller: Caller, _arguments: WhichDraft) -> str:
    """Says where the draft would be published, and all of its text."""
    issue = Issue.model_validate_json(tx.require(Job, _DRAFT).arguments)
    title, body = (
        speakable_in_full(each, tx.settings.call_language) for each in (issue.title, issue.body)
    )
    return f"publish an issue in {issue.repository}. Title: {title}. Text: {body or 'none'}"


@action(WhichDraft, in_words=_publishing)
def file_issue(tx: Transaction, caller: Caller, arguments: WhichDraft) -> Result:
    """Publishes a drafted issue. Use it only when the owner has heard the draft and said yes."""
    draft = tx.get(Job, _DRAFT)
    issue = Issue.model_validate_json(draft.arguments) if draft else None
    if not (draft and issue and issue.call == caller.call and arguments.code == _code_of(draft)):
        raise RingbackError("that draft has been filed, replaced or dropped")
    if caller.call and issue.turn == _last_caller_turn(tx, caller):
        raise RingbackError("the owner has not answered yet")
    discard_job(tx, _DRAFT)
    about = {"subject": draft.subject, "arguments": draft.arguments}
    job = start_job(tx, caller, "issue", Verb.ISSUE, seconds=_FILING_SECONDS, **about)
    audit.record(tx, "switched", caller.name, f"asked for an issue in {issue.repository}")
    return Result.under_way(job.doing)


def issue_repository(settings: Settings) -> str:
    """Returns the repository in which issues are filed, or raises if filing is off."""
    if settings.issue_repository is None:
        raise RingbackError("filing issues is off until you set issue_repository at your terminal")
    return settings.issue_repository


def _anonymised(tx: Transaction, text: str) -> str:
    """Returns `text` as one line that is safe to publish.

    Secrets, long numbers, addresses, paths and the names that the owner chose are all hidden.
    """
    host = urlsplit(tx.settings.public_url or "").hostname
    names = sorted(filter(None, [host, *project_names(tx), *fleet_of(tx).machines]), key=len)
    named = (rf"(?<!\w){re.escape(name)}(?!\w)" for name in reversed(names) if name != "ringback")
    hidden = re.compile("|".join([_PERSONAL, *named]), re.IGNORECASE)
    return visible(" ".join(hidden.sub(REDACTED, without_long_numbers(tx.redact(text))).split()))


def _last_caller_turn(tx: Transaction, caller: Caller) -> int | None:
    """Returns the number of the turn on which the caller last spoke, if they are on a call.

    Ringback's own notes to the model, which are in parentheses, do not count.
    """
    history = tx.get(History, caller.call) if caller.call else None
    said = (each for each in (history.memories if history else []) if isinstance(each, Said))
    turns = (each.turn for each in said if each.speaker == "caller" and each.text[:1] != "(")
    return max(turns, default=None)


def _code_of(draft: Job) -> str:
    """Returns an eight-letter code that identifies a draft's exact content."""
    digest = hashlib.sha256(draft.arguments.encode()).digest()
    return "".join(chr(ord("a") + byte % 26) for byte in digest[:8])

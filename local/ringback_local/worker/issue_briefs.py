"""Gives an agent the GitHub issues that its task's messages name, marked as untrusted.

Only the repository that `gh` reads from inside the task's copy is asked, so a group or the API
learns nothing here that its task could not read for itself.
"""

import re
from contextlib import suppress

from ringback_local.agents import instructions
from ringback_local.changes.pull_requests import remote_of
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.machine.github_issues import (
    Issue,
    Repository,
    Writing,
    read_issue,
    repository_at,
)
from ringback_local.worker.driver_monitor import DriverMonitor
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks import controls
from ringback_runtime.tasks.audience import CARRY_ON
from ringback_runtime.tasks.issue_requests import (
    IssueRequest,
    insists,
    is_item_of,
    issues_in,
    says_nothing_else,
)
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.untrusted_text import untrusted
from ringback_runtime.text.literal import legible
from ringback_runtime.text.wording import shortened

_MOST_ISSUES, _LONGEST_TITLE = 3, 120
_LONGEST_BODY, _LONGEST_COMMENT, _LONGEST_COMMENTS = 20_000, 4000, 30_000
_QUOTES = str.maketrans(dict.fromkeys('"\u201c\u201d', "'"))
_DO_NOT_GUESS = (
    "Ringback could not read issue {}, because {}. Do not guess what it says. If you cannot find"
    " that out, and the messages do not say what to do, say so and change nothing."
)


class NotOurs(RingbackError):
    """Raised for an issue that is not in the project's GitHub repository, or if it has none.

    The agent may have another way to read such an issue.
    """


def briefs_for(changes: TaskChanges, monitor: DriverMonitor, task: Task) -> list[str]:
    """Returns what the agent is told of the issues in a turn's messages, and tells the owner.

    It raises if a new task has nothing to go on but an issue that cannot be read.
    """
    if task.review or task.ends_with_round:  # No stranger's comment may reach a round.
        return []
    briefs, told, failures, asked = [], [], [], _issues_in_turn(changes, task)
    is_needed = insists(task.description)
    for request in asked[:_MOST_ISSUES]:
        try:
            issue, brief = _read(changes, request)
        except RingbackError as error:
            if request.resolves:
                briefs.append(_DO_NOT_GUESS.format(request.number, error))
                is_ours = not isinstance(error, NotOurs)
                is_needed |= is_ours and says_nothing_else(task.description)
                if is_ours or request.names_github:  # Or it is some other tracker's number.
                    failures.append(f"I could not read issue {request.number}, because {error}")
            continue
        briefs.append(brief)
        told.append(_note(monitor, request, issue))
    if failures and not told and is_needed and _has_one_message(task):
        raise RingbackError(failures[0])
    told += [f"{each}. The agent was told not to guess what it says." for each in failures]
    if asked[_MOST_ISSUES:]:
        told.append(f"I read no more than {_MOST_ISSUES} issues at a time.")
    if (words := " ".join(told)) and task.is_carrying_on:
        monitor.news.append(words)  # Or each try at a model that is down would say it again.
    elif words:
        monitor.remark(words)
    return briefs


def brief_of(changes: TaskChanges, number: int) -> str:
    """Returns an issue for an agent that is not to resolve it, or else why it cannot be read."""
    try:
        return _read(changes, IssueRequest(number, None, resolves=False, names_github=True))[1]
    except RingbackError as error:
        return _DO_NOT_GUESS.format(number, error)


def _issues_in_turn(changes: TaskChanges, task: Task) -> list[IssueRequest]:
    """Returns the issues in the messages that the agent is about to be given, each once."""
    is_new, view = instructions.lacks_request(task), changes.installation.context().read()
    later = (each for f in task.followups if f.state == "new" for each in issues_in(f.text))
    first = issues_in(task.description) if is_new else []
    if is_new and task.issue:  # A follow-up that is done may have named it.
        first.append(IssueRequest(task.issue, None, resolves=True, names_github=True))
    found: dict[int, IssueRequest] = {}
    for each in (*first, *(each for each in later if not is_item_of(view, task, each))):
        if each.number not in found or (each.resolves and not found[each.number].resolves):
            found[each.number] = each
    return sorted(found.values(), key=lambda each: not each.resolves)


def _has_one_message(task: Task) -> bool:
    """Returns whether the words of a task's first request are all that its agent would have."""
    has_more = task.files or (task.origin and task.origin.enclosures)
    is_told_more = any(each.text != CARRY_ON for each in task.followups)
    return not (has_more or is_told_more or task.session or task.desk_session)


def _read(changes: TaskChanges, request: IssueRequest) -> tuple[Issue, str]:
    """Reads an issue of the project's repository, and returns it with its words for an agent."""
    repository = _repository_of(changes)
    if request.repository and request.repository.lower() != "/".join(repository).lower():
        raise NotOurs(f"it is not in {repository.name}")
    installation, environment = changes.installation, changes.folder.environment
    issue, comments = read_issue(installation, environment, repository, request.number)
    redact = installation.context().redact
    issue.title = redact(issue.title)

    def shown(writing: Writing, what: str, longest: int, heading: str = "") -> str:
        # Cut twice: a huge text is slow to redact, and half a secret would not be recognised.
        text = legible(
            redact(f"{heading}{writing.body or ''}"[: 2 * longest]).replace("\r\n", "\n")
        )
        text = f"{text[:longest]}\n[Cut here.]" if text[longest:] else text
        author = writing.user.login if writing.user else "a deleted user"
        return untrusted(text, kind=f"{what} by {author[:50]} ({writing.author_association[:30]})")

    kept = _from_both_ends([shown(each, "comment", _LONGEST_COMMENT) for each in comments])
    parts = [
        instructions.text_of("issue").format(number=issue.number).strip(),
        shown(issue, f"{issue.state[:10]} issue", _LONGEST_BODY, f"{issue.title}\n\n"),
        *kept,
    ]
    if (left_out := issue.comments - len(kept)) > 0:
        parts.append(f"{left_out} comments from the middle are left out, which gh can give you.")
    return issue, "\n".join(parts)


def _from_both_ends(comments: list[str]) -> list[str]:
    """Returns as many of the earliest and the latest comments as fit, in order."""
    places = sorted(range(len(comments)), key=lambda n: min(n, len(comments) - 1 - n))
    kept, room = [], _LONGEST_COMMENTS
    for place in places:
        if (room := room - len(comments[place])) < 0:
            break
        kept.append(place)
    return [comments[place] for place in sorted(kept)]


def _repository_of(changes: TaskChanges) -> Repository:
    """Returns the GitHub repository that the copy's own `gh` reads, or raises if there is none."""
    address = None
    if history := changes.folder.history(""):
        with suppress(RingbackError):
            address = history.git.answer("config", f"remote.{remote_of(history.git, '')}.url")
    if repository := repository_at(changes.installation, address or ""):
        return repository
    raise NotOurs("the project has no remote on GitHub")


def _note(monitor: DriverMonitor, request: IssueRequest, issue: Issue) -> str:
    """Records the first issue that a task is to resolve, and returns words on it for the owner."""
    # A stranger wrote it, so it may not end its quotation, mention anyone or be a link.
    plain = re.sub(r"\w+://|[#@]", "", legible(issue.title)).translate(_QUOTES)
    title = shortened(" ".join(plain.split()), _LONGEST_TITLE)
    said = [f'Issue {issue.number} is "{title}".']
    if request.resolves:
        monitor.commit(controls.note_issue, issue.number)
        if issue.state != "open":
            said.append("It is already closed.")
        if (own := monitor.task().issue) != issue.number:
            said.append(f"This task's pull request will close only issue {own}.")
    return " ".join(said)

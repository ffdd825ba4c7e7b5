"""Opens and edits a task's pull request through `gh`, and defines why a push may be refused."""

import hashlib
import json
import re
from collections.abc import Collection
from urllib.parse import urlsplit

from ringback_local.changes.diff import some_of
from ringback_local.changes.git import Git
from ringback_local.changes.messages import END_OF_FINDINGS, FINDINGS
from ringback_local.changes.records import short
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.machine.github import gh
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.commit_message import Part


class BranchMoved(RingbackError):
    """Raised when the task's branch at the remote has a commit that Ringback did not push."""

    def __init__(self) -> None:
        super().__init__("someone else has pushed to its branch")


class WorkflowChanged(RingbackError):
    """Raised when a push would change what GitHub Actions runs, and that was not allowed."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"it changes {some_of(paths)}, which GitHub would run")
        self.paths = paths


def remote_of(git: Git, base: str) -> str:
    """Returns the remote of the branch `base`, or else origin, or else the first remote."""
    remotes = git("remote").split()
    for name in (git.answer("config", f"branch.{base}.remote"), "origin", *remotes):
        if name in remotes:
            return name
    raise RingbackError("its repository has no remote")


def require_signed_in(changes: TaskChanges, repository: str) -> None:
    """Raises unless `gh` can reach the repository, so that nothing is published in vain."""
    _gh(changes, "repo", "view", repository, "--json=name")


def create(
    changes: TaskChanges, repository: str, base: str, title: str, description: str, findings: str
) -> tuple[str, bool]:
    """Opens the task's pull request, or finds its open one. Returns the URL, and if it is new."""
    head, is_new = short(changes.folder.task_branch), True
    options = (f"--repo={repository}", f"--head={head}", f"--base={base}", f"--title={title}")
    try:
        body = f"{description}\n\n{findings}\n"
        said = _gh(changes, "pr", "create", *options, "--body-file=-", given=body)
    except RingbackError as error:
        if "already exists" not in (said := str(error)):
            raise
        is_new = False
    if (link := re.search(r"https?://\S+/pull/\d+", said)) is None:
        raise RingbackError("gh gave no link to it")
    if is_new:
        with changes.opened() as ledger:
            ledger.described = [_digest(title), _digest(description)]
    return link[0], is_new


def edit(
    changes: TaskChanges,
    url: str,
    title: str,
    description: str,
    findings: str | None,
    altered: Collection[Part] = (),
) -> None:
    """Brings a pull request's title, description and, if they are given, findings up to date.

    What someone has edited on GitHub stays, unless the owner has just `altered` that part.
    """
    place = urlsplit(url)
    path = "repos" + place.path.replace("/pull/", "/pulls/")
    call = ("api", f"--hostname={place.netloc}", path)
    try:
        now = json.loads(_gh(changes, *call))
        was_title, was_body = now["title"], now["body"] or ""
    except (ValueError, KeyError, TypeError):
        raise RingbackError("GitHub's answer could not be read") from None
    text, _, rest = was_body.partition(FINDINGS)
    found, has_end, after = rest.partition(END_OF_FINDINGS)
    written = [*changes.ledger().described, "", ""][:2]
    new_title = was_title
    if "subject" in altered or _digest(was_title) == written[0]:
        new_title, written[0] = title, _digest(title)
    if "description" in altered or _digest(text) == written[1]:
        text, written[1] = description, _digest(description)
    own = (findings if findings and has_end else rest and FINDINGS + found + has_end) + after
    body = f"{text.strip()}\n\n{own}"
    asked = {"title": new_title} if new_title != was_title else {}
    asked |= {"body": body} if _digest(body) != _digest(was_body) else {}
    if asked:
        _gh(changes, *call, "--method=PATCH", *(f"--raw-field={k}={v}" for k, v in asked.items()))
    with changes.opened() as ledger:
        ledger.described = written


def _digest(text: str) -> str:
    """Returns a digest of text that ignores its white space, which GitHub's editor changes."""
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()


def _gh(changes: TaskChanges, *arguments: str, given: str = "") -> str:
    """Runs `gh` as the owner, and returns its output."""
    return gh(changes.installation, changes.folder.environment, *arguments, given=given)

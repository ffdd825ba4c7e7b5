"""Reads an issue and its comments from GitHub, with the owner's `gh`."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from ringback_local.machine.github import run_gh
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError

T = TypeVar("T")

_PAGE = 100
_NOT_SIGNED_IN = 4
_REMOTE = re.compile(
    r"(?:[a-z+]+://)?(?:[^/]*@)?(?P<host>\w[\w.-]*)(?::[0-9]+(?=/))?[:/]/?"
    r"(?P<name>\w[\w.-]*/(?!\.\.?(?:\.git)?/?$)[\w.-]+?)(?:\.git)?/?"
)
_SSH_ALIAS = re.compile(r"(?:ssh\.|www\.)?github\.com(?:-[\w-]+)?|github(?:-[\w-]+)?")


class Repository(NamedTuple):
    host: str
    name: str
    """Its owner and name, as in "me/shop"."""


class User(BaseModel):
    login: str


class Writing(BaseModel):
    """An issue's description, or one comment on it."""

    body: str | None = None
    user: User | None = None
    author_association: str = "NONE"


class Issue(Writing):
    number: int
    title: str
    state: str
    comments: int = 0
    pull_request: object = None


def repository_at(installation: Installation, address: str) -> Repository | None:
    """Returns the repository at a remote's address, or None if its host is not a GitHub."""
    if not (found := _REMOTE.fullmatch(address)) or ":" not in address:
        return None
    host, given = found["host"].lower(), installation.environment
    if _SSH_ALIAS.fullmatch(host):
        return Repository("github.com", found["name"])
    usual = Path(given.get("XDG_CONFIG_HOME") or installation.owners_home / ".config", "gh")
    hosts = Path(given.get("GH_CONFIG_DIR") or usual, "hosts.yml")
    is_known = host == given.get("GH_HOST", "").lower() or host.startswith("github.")
    if is_known or (hosts.is_file() and f"{host}:".encode() in hosts.read_bytes().splitlines()):
        return Repository(host, found["name"])
    return None


def read_issue(
    installation: Installation, environment: Mapping[str, str], repository: Repository, number: int
) -> tuple[Issue, list[Writing]]:
    """Returns an issue and its comments: at most the first hundred, and the last page of them.

    It raises with the cause, as words that can follow "because".
    """

    def get(shape: TypeAdapter[T], more: str = "") -> T:
        path = f"repos/{repository.name}/issues/{number}{more}"
        done = run_gh(installation, environment, "api", f"--hostname={repository.host}", path)
        if done.returncode == _NOT_SIGNED_IN or "(HTTP 401)" in done.stderr:
            raise RingbackError("gh is not signed in; run: gh auth login")
        if re.search(r"\(HTTP 4(?:04|10)\)", done.stderr):
            raise RingbackError(f"gh finds no such issue in {repository.name}")
        if done.returncode:
            said = installation.context().redact(" ".join(done.stderr.split()))
            raise RingbackError(f"gh failed ({said[:200]})")
        try:
            return shape.validate_json(done.stdout)
        except ValidationError:
            raise RingbackError("GitHub's answer could not be read") from None

    issue = get(TypeAdapter(Issue))
    if issue.pull_request is not None:
        raise RingbackError("it is a pull request")
    if issue.number != number:
        raise RingbackError("it has been moved to another repository")
    pages = sorted({1, math.ceil(issue.comments / _PAGE)}) if issue.comments else []
    shape = TypeAdapter(list[Writing])
    return issue, [
        each for page in pages for each in get(shape, f"/comments?per_page={_PAGE}&page={page}")
    ]

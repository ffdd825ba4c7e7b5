"""Pushes a task's commits to a branch of their own, and opens a pull request through `gh`."""

import re

from ringback_local.changes import keeping, mixing
from ringback_local.changes.checkout import Checkout
from ringback_local.changes.describing import some_of
from ringback_local.changes.git import Git
from ringback_local.changes.undoing import UNSURE
from ringback_local.github import gh
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.jobs import Finding
from ringback_runtime.tasks.wording import findings
from ringback_runtime.text.wording import counted


def open_pull_request(checkout: Checkout) -> Finding:
    git, ledger = checkout.git, keeping.ready_ledger(checkout)
    base = (ledger.began_at.branch or "").removeprefix("refs/heads/")
    if checkout.is_worktree:
        base = checkout.in_main().git.answer("symbolic-ref", "--short", "HEAD") or ""
    remote = _remote(git, base)
    repository = git("config", f"remote.{remote}.url")
    _gh(checkout, "repo", "view", repository, "--json=name")  # Before anything is published.
    uncommitted = keeping.uncommitted_paths(checkout, ledger)
    if ledger.is_unsure and uncommitted and not checkout.is_worktree:
        raise RingbackError(f"{UNSURE}; keep it first")
    if mixed := mixing.earlier_edits(checkout, ledger, uncommitted):
        raise RingbackError(f"it would publish your own edits to {some_of(mixed)}; keep it first")
    keeping.commit(checkout, ledger, uncommitted)
    ledger = checkout.ledger()
    heads = ledger.changes.heads
    tip = heads[1].commit if heads else git("rev-parse", "HEAD")
    pushed_base = git.answer("rev-parse", "--verify", f"refs/remotes/{remote}/{base}")
    if pushed_base and not git("rev-list", str(tip), f"^{pushed_base}"):
        raise RingbackError(f"it is already on {base} at {remote}")
    others = mixing.others_unpushed(git, ledger, str(tip))
    quietly = ("--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
    git("push", *quietly, "--", remote, f"{tip}:refs/heads/{checkout.branch}")
    link = _create(checkout, repository, base if pushed_base else None)
    words = f"Pull request {link.rpartition('/')[2]} is open for task {checkout.task.id}."
    if others:
        words += (
            f" It also holds {counted(len(others), 'other commit').lower()}, not pushed before."
        )
    return Finding(words, link, is_link=True)


def _remote(git: Git, base: str) -> str:
    remotes = git("remote").split()
    for name in (git.answer("config", f"branch.{base}.remote"), "origin", *remotes):
        if name in remotes:
            return name
    raise RingbackError("its repository has no remote")


def _create(checkout: Checkout, repository: str, base: str | None) -> str:
    task = checkout.task
    options = [f"--repo={repository}", f"--head={checkout.branch}", "--body-file=-"]
    options += [f"--title={keeping.title_of(task)}", *([f"--base={base}"] if base else [])]
    # In a code block, so that the agent's words mention nobody and close no issue.
    claim = f"The agent says:\n\n    {' '.join(task.summary.split())}"
    try:
        said = _gh(checkout, "pr", "create", *options, given=f"{findings(task)}\n\n{claim}\n")
    except RingbackError as error:
        if "already exists" not in (said := str(error)):
            raise
    if (link := re.search(r"https?://\S+/pull/\d+", said)) is None:
        raise RingbackError("gh gave no link to it")
    return link[0]


def _gh(checkout: Checkout, *arguments: str, given: str = "") -> str:
    return gh(checkout.installation, checkout.git.environment, *arguments, given=given)

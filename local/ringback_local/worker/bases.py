"""Chooses the branch that a task's pull request goes into, and moves a stacked one on."""

from dataclasses import replace

from ringback_local.changes.history import History
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.records import Moves, short
from ringback_local.changes.task_changes import TaskChanges, task_of_branch
from ringback_local.machine.github_pulls import RemotePullRequest
from ringback_local.machine.installation import Installation
from ringback_runtime.pull_requests.sight import Sight
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task

_TALLEST_STACK = 20


def likely_bases(
    changes: TaskChanges, history: History, ledger: Ledger, listed: dict[str, str]
) -> list[str]:
    """Names the branches that a new pull request could go into, likeliest first.

    `listed` has the remote's refs.
    """
    moves = changes.whole(ledger).repositories.get("", Moves(history.branch()))
    names = []
    for name in (short(each) for each in (ledger.branch, moves.branch) if each):
        names += [name, short(history.git.answer("config", f"branch.{name}.merge") or "")]
    its_own = pushed_by_agent(changes, ledger, listed)
    return [each for each in (*names, default_branch(listed)) if each != its_own]


def default_branch(listed: dict[str, str]) -> str:
    return short(listed.get("HEAD", "").removeprefix("@"))


def pushed_by_agent(changes: TaskChanges, ledger: Ledger, listed: dict[str, str]) -> str | None:
    """Names a branch that the task's agent made and pushed itself. It holds the work already."""
    moves, name = changes.whole(ledger).repositories.get(""), ledger.branch
    if not (moves and name and name in moves.refs) or name == changes.folder.task_branch:
        return None
    is_new = moves.refs[name][0] is None and short(name) != default_branch(listed)
    return short(name) if is_new and listed.get(name) in ledger.commits else None


def sight_in_stack(installation: Installation, key: str, remote: RemotePullRequest) -> Sight:
    """Looks at a task's pull request. If the one beneath it is merged, it takes that one's base.

    GitHub does so only when the merged branch is deleted. Otherwise this one would be merged into
    a branch that leads nowhere.
    """
    context, sight = installation.context(), remote.sight()

    def note_base(tx: Transaction) -> None:
        task = tx.require(Task, key)
        assert task.pull_request
        task.pull_request.base = base
        tx.put(task)

    for _ in range(_TALLEST_STACK):
        number = task_of_branch(sight.base) if sight.state == "open" else None
        lower = context.read().get(Task, str(number)) if number else None
        if not (lower and lower.pull_request and remote.is_beside(lower.pull_request.url)):
            break
        state, base = RemotePullRequest(installation, lower.pull_request.url).destination()
        if state != "merged":
            return replace(sight, beneath=(lower.id, state))
        remote.move_to(base)
        context.transact(note_base)
        sight = remote.sight()
    return sight

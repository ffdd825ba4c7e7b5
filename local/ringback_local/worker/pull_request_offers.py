"""Says whose unpushed work a pull request needs, and offers the choices that would open it."""

from typing import NoReturn

from ringback_local.changes.diff import some_of
from ringback_local.changes.history import History
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.pull_request_branch import PullRequestBranch
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.worker.git_hooks import Refusal
from ringback_runtime.channels.chat import Button
from ringback_runtime.jobs.commits import Choices
from ringback_runtime.tasks.task import Task


class Offers:
    """The refusals and buttons for one attempt at a task's pull request."""

    def __init__(
        self, changes: TaskChanges, history: History, ledger: Ledger, choices: Choices, remote: str
    ) -> None:
        self._changes, self._history, self._ledger = changes, history, ledger
        self._choices, self._remote = choices, remote

    def refuse(
        self,
        branch: PullRequestBranch,
        base: str,
        paths: list[str],
        commit: str,
        failure: str | None = None,
    ) -> NoReturn:
        """Raises, saying whose unpushed work in these files the task needs, and what can be done.

        `failure` is the output of a check that showed this. Otherwise the files conflict.
        """
        names = some_of(self._changes.named(paths))
        mine = [
            each for each in branch.owners_commits() if not self._history.contains(commit, each)
        ]
        has_commits = any(
            set(self._history.commits(each, [commit])).difference(self._ledger.commits)
            and not self._history.changed(branch.fork(), each).keys().isdisjoint(paths)
            for each in mine
        )
        if (other := branch.earlier_task(paths, commit)) and other.id != self._choices.on:
            whose, buttons = f"task {other.id}'s work", self.stacking(other)
            offer = f"; I can stack it on task {other.id}"
        elif has_commits and not self._choices.with_mine:
            whose, offer = "your unpushed commits", "; I can include them"
            buttons = [self.button("Include my commits", with_mine=True, on=None)]
        else:
            whose, offer, buttons = "your uncommitted work", "", []
        if failure is not None:
            words = f"its check fails on {base} without {whose}, which it may need"
            buttons.append(self.button("Open it anyway", anyway=True))
        elif self._choices.on and not buttons:
            words = f"it does not fit on task {self._choices.on}'s pull request, in {names}"
        else:
            words = f"it builds on {whose} in {names}, which {base} at {self._remote} lacks"
        raise Refusal(words + offer, buttons, failure or "")

    def stacking(self, other: Task) -> list[Button]:
        """Returns the buttons that stack this task's pull request on another's."""
        stack = self.button(f"Stack on task {other.id}", on=other.id)
        if other.pull_request and other.pull_request.state == "open":
            return [stack]
        return [Choices().button(f"Open task {other.id}'s first", "pr", other.id), stack]

    def button(self, label: str, **more: object) -> Button:
        """Returns a button that asks for the pull request again, with further choices."""
        return self._choices.button(label, "pr", self._changes.task.id, **more)

"""Makes and mounts a copy ahead of its run, and tells whether it is still what that run would make.

Telling writes nothing in the copy, since an agent's hooks and servers may already be running there.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies import git_folders, ignored
from ringback_local.copies.caches import note_user
from ringback_local.copies.copy import Approve, is_shared, survey_owners_folder
from ringback_local.copies.lifecycle import begin_run, blank_copy, own_layer
from ringback_local.copies.trees import digest_of, size_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks import audience

_LARGEST_LAYER = 50 << 20


class ReadyCopy:
    """A task's copy that no run has taken yet. Unless one does, it leaves no trace in the task."""

    def __init__(self, changes: TaskChanges, stack: ExitStack) -> None:
        """Makes the copy, which lasts until `stack` closes. Raises if it cannot be kept ready."""
        if size_of(ignored.layer_of(changes)) > _LARGEST_LAYER:
            raise RingbackError("its ignored files are too large to copy")
        self.copy = copy = blank_copy(changes, stack)
        self._approve: Approve | None = None
        stack.callback(lambda: copy.read_back() if self._approve else copy.clear())
        # This comes first, so that a change while the copy is being made is noticed too.
        self._sources = [*self._sources_of(changes)]
        ledger, layer = changes.ledger(), own_layer(copy)
        copy.make(ledger, layer, ledger.waiting)
        if copy.conflicts:
            raise RingbackError("its work conflicts with the owner's")
        self.view = stack.enter_context(copy.shown(layer, self._ask_about_push))

    def fits(self, changes: TaskChanges) -> bool:
        """Returns whether a copy for this task, if it were made now, would be the same."""
        pairs = zip(self._sources, self._sources_of(changes), strict=True)
        return all(then == now for then, now in pairs) and self.copy.mirror.is_settled_as(
            changes.folder.top
        )

    def take(self, changes: TaskChanges, approve: Approve) -> None:
        """Gives the copy to a task that it fits. What is done in it then counts as that task's."""
        with changes.opened():
            self.copy.pass_to(changes)
        note_user(self.view.caches, changes.task)
        begin_run(self.copy)
        self._approve = approve

    def _sources_of(self, changes: TaskChanges) -> Iterator[object]:
        """Yields all that a task's copy is made from, with what is quickest to find first."""
        task, ledger, view = changes.task, changes.ledger(), changes.installation.context().read()
        yield changes.project, changes.folder.top, changes.folder.environment
        yield is_shared(changes), audience.is_shared(view, task), task.involves_others
        yield (place := audience.audience_of(task)) and place.chat_key  # Whose caches it has.
        yield changes.project.worktrees and task.desk_session
        yield ledger.waiting, ledger.unfinished, ledger.branch, ledger.is_midway, ledger.marked
        yield ledger.ignored, ledger.removed, ledger.refusal
        yield (
            found := survey_owners_folder(
                changes, ledger, self.copy.mirror.files, can_layer=self.copy.can_layer
            )
        )
        for inside in found.repositories:
            yield _git_state(changes, inside)

    def _ask_about_push(
        self, command: str, remark: str, tips: list[str]
    ) -> AbstractContextManager[None]:
        if self._approve is None:
            raise RingbackError("no task has begun")
        return self._approve(command, remark, tips)


def _git_state(changes: TaskChanges, inside: str) -> object:
    """Returns a value that changes with anything that a copy takes from one of the repositories."""
    history = changes.folder.history(inside)
    assert history
    with TemporaryDirectory() as name:
        git_folders.build(history, own := Path(name, "git"), inside, None, may_sign=True)
        return history.folders, history.settings, digest_of(own)

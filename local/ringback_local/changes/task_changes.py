"""Gives access to one task's changes to one project.

`TaskChanges.take` is the only way by which they reach the owner's folder.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from ringback_local.changes.folder import Folder
from ringback_local.changes.format_1 import read_format_1
from ringback_local.changes.git import Git
from ringback_local.changes.ledger import CONTENTS, UNTOLD, Ledger, load_ledger
from ringback_local.changes.merges import joined
from ringback_local.changes.records import Delta, Differences
from ringback_local.changes.store import Store
from ringback_local.machine.environment import bare_environment
from ringback_local.machine.installation import Installation
from ringback_local.path_names import name_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.git import Repository
from ringback_runtime.settings.private_files import FILE_MODE, locking, make_directory
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.task import Task


def project_named(installation: Installation, name: str) -> Project:
    """Returns a project's settings. Raises if the project or its folder has been removed."""
    project = installation.context().settings.projects.get(name)
    if project is None or not project.path.is_dir():
        raise RingbackError(f"the project {name} or its folder has been removed")
    return project


def git_in(installation: Installation, project: Path) -> Git:
    """Returns a `Git` that runs in a project's folder, with a bare environment."""
    settings, places = installation.context().settings, installation.places(project)
    return Git(project, bare_environment(installation.environment, settings, places))


def top_of(installation: Installation, project: Path) -> Path:
    """Returns the top of the repository that tracks files in a project, or else its own folder.

    A repository of dotfiles does not make the whole home folder part of every project.
    """
    if os.path.lexists(project / ".git"):
        return project
    git = git_in(installation, project)
    top = git.answer("rev-parse", "--show-toplevel") if git.answer("ls-files") else None
    return Path(top) if top and not installation.owners_home.is_relative_to(top) else project


def folder_of(installation: Installation, project: Project, kept: Path, task: int = 0) -> Folder:
    """Returns the `Folder` for a project's files, with the task's commits stored in `kept`."""
    path = project.path.resolve()
    environment = git_in(installation, top := top_of(installation, path)).environment
    store = Store(installation.data_dir / "snapshots" / name_for(path), environment["PATH"])
    return Folder(top, store, environment, kept, _branch_of(task))


def _branch_of(task: int) -> str:
    return f"refs/heads/ringback/task-{task}"


def task_of_branch(name: str) -> int | None:
    """Returns the number of the task whose branch has this short name, if it is a task's."""
    found = re.fullmatch(r"ringback/task-([0-9]{1,9})", name)
    return int(found[1]) if found else None


def require_safe_git(installation: Installation, folder: Path) -> None:
    """Raises if git's settings for a folder would run a file that a task could have changed.

    Call it before git checks out, commits or pushes, all of which heed those settings.
    """
    if Repository(installation.places(folder)).has_settings_that_run_project_files():
        raise RingbackError("git's settings there would run a file that a task could have changed")


class TaskChanges:
    """One task's changes to its project: their ledger, their contents and the owner's folder."""

    def __init__(self, installation: Installation, task: Task, like: Self | None = None) -> None:
        """`like` is another task's in the same project, which saves finding its folder again."""
        self.installation, self.task = installation, task
        self.project = project_named(installation, task.project)
        self.is_groups = any(origin.place.is_group for origin in task.origins)
        """Whether a group chat has had a say in the task."""
        self.is_limited = self.is_groups and not self.project.shared_with_groups
        """Whether the task goes without what the owner opened for their own, such as `ports`."""
        if self.is_limited:
            self.project = self.project.model_copy(update={"readable": (), "ports": ()})
        self.path = self.project.path.resolve()
        self.files = installation.folder_of(task)
        """The task's own folder in Ringback's data, which holds its ledger and commits."""
        kept = self.files / "git"
        folder = like.folder if like else folder_of(installation, self.project, kept)
        self.folder: Folder = replace(
            folder, kept=kept, task_branch=_branch_of(task.id), may_sign=self._may_sign
        )
        self.store = self.folder.store

    def _may_sign(self, folder: Path) -> bool:
        """Returns whether git may sign for the task: not for a group, nor with a project's file."""
        repository = Repository(self.installation.places(folder))
        return not (self.is_groups or repository.has_settings_that_run_project_files())

    @classmethod
    def of_no_task(cls, installation: Installation, project: str) -> Self:
        """Returns an instance with a placeholder task, for trying things in a copy of a project."""
        task = Task(key="0", project=project, description="", agent="", created_at=0, queued_at=0)
        changes = cls(installation, task)
        changes.project = changes.project.model_copy(update={"worktrees": False})
        return changes

    @cached_property
    def worktree(self) -> Path:
        """The folder in which the task worked, if it began in a worktree under data format 1."""
        return self.installation.worktrees / f"{self.path.name}-{self.files.name}"

    def ledger(self) -> Ledger:
        """Loads the task's ledger, or returns an empty one. To change it, use `opened`."""
        found = load_ledger(self.files) or read_format_1(self) or Ledger(str(self.folder.top))
        if not found.top:
            self.store.absorb(self.files / CONTENTS)
            found.top = str(self.folder.top)
        if found.standing != "none" and Path(found.top) != self.folder.top:
            raise RingbackError(f"its changes are to {found.top}, and the project has moved")
        return found

    @contextmanager
    def opened(self) -> Iterator[Ledger]:
        """Yields the ledger to be changed, and saves it if the block succeeds.

        It locks out other tasks' changes to the project, and first finishes any step that a kill
        interrupted.
        """
        with locking(self.store.folder):
            ledger = self.ledger()
            (make_directory(self.files) / UNTOLD).touch(FILE_MODE)
            if ledger.unfinished is not None:
                self.folder.prepare(ledger.unfinished)  # `git gc` may have run since.
                self.folder.carry_out(ledger.unfinished)
                ledger.unfinished = None
                ledger.save(self.files)
            yield ledger
            ledger.save(self.files)

    def take(self, step: Delta, ledger: Ledger) -> None:
        """Makes a step in the owner's folder, wholly or not at all, and saves the ledger.

        The ledger must already count the step as made. On failure, the earlier ledger is restored.
        """
        earlier = self.ledger()
        self.folder.prepare(step)
        ledger.unfinished = step
        ledger.save(self.files)
        try:
            if self.folder.carry_out(step):
                raise RingbackError("your folder changed at that very moment; try again")
        except (RingbackError, OSError) as error:
            self.folder.carry_out(step.reversed())
            earlier.save(self.files)
            raise RingbackError(str(error)) from None
        ledger.unfinished = None
        ledger.save(self.files)

    def joined(self, first: Delta, second: Delta) -> Delta:
        """Combines two successive deltas into one, without what others did between them."""
        return joined(self.store.git, first, second)

    def whole(self, ledger: Ledger, waiting: Delta | None = None) -> Delta:
        """Returns all that the task has changed, whether applied or waiting.

        `waiting` replaces the ledger's own. Without it, a task that is wholly undone gives what
        its last undo took.
        """
        whole = self.joined(ledger.applied, ledger.waiting if waiting is None else waiting)
        if not whole and ledger.undone and waiting is None:
            whole = self.joined(ledger.undone[-1].applied, ledger.undone[-1].waiting)
        return replace(whole, files=whole.elsewhere | whole.files)

    def changed_files(self, ledger: Ledger) -> Differences:
        return self.whole(ledger).files

    def named(self, paths: Differences | list[str]) -> list[str]:
        """Returns paths as the owner would name them, relative to the project's folder."""
        return [os.path.relpath(self.folder.top / path, self.path) for path in paths]

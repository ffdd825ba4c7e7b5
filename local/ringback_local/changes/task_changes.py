"""One task's changes to one project: its ledger, and the only way that they reach the folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from ringback_local.changes.folder import Folder
from ringback_local.changes.format_1 import read_format_1
from ringback_local.changes.git import Git
from ringback_local.changes.ledger import UNTOLD, Ledger, load_ledger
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
    project = installation.context().settings.projects.get(name)
    if project is None or not project.path.is_dir():
        raise RingbackError(f"the project {name} or its folder has been removed")
    return project


def git_in(installation: Installation, project: Path) -> Git:
    settings, places = installation.context().settings, installation.places(project)
    return Git(project, bare_environment(installation.environment, settings, places))


def top_of(installation: Installation, project: Path) -> Path:
    """The repository that tracks something in the project, or else the project's own folder.

    A repository of dotfiles does not make the whole home folder part of every project.
    """
    if os.path.lexists(project / ".git"):
        return project
    git = git_in(installation, project)
    top = git.answer("rev-parse", "--show-toplevel") if git.answer("ls-files") else None
    return Path(top) if top and not installation.owners_home.is_relative_to(top) else project


def folder_of(installation: Installation, project: Project, kept: Path, task: int = 0) -> Folder:
    path = project.path.resolve()
    environment = git_in(installation, top := top_of(installation, path)).environment
    store = Store(installation.data_dir / "snapshots" / name_for(path), environment["PATH"])
    return Folder(top, store, environment, kept, f"refs/heads/ringback/task-{task}")


def require_safe_git(installation: Installation, folder: Path) -> None:
    """Before git checks out, commits or pushes, all of which heed its settings."""
    if Repository(installation.places(folder)).has_settings_that_run_project_files():
        raise RingbackError("git's settings there would run a file that a task could have changed")


class TaskChanges:
    def __init__(self, installation: Installation, task: Task) -> None:
        self.installation, self.task = installation, task
        self.project = project_named(installation, task.project)
        self.path = self.project.path.resolve()
        self.files = installation.folder_of(task)
        self.folder = folder_of(installation, self.project, self.files / "git", task.id)
        self.store = self.folder.store

    @classmethod
    def of_no_task(cls, installation: Installation, project: str) -> Self:
        """For trying something in a copy of a project as it is now."""
        task = Task(key="0", project=project, description="", agent="", created_at=0, queued_at=0)
        account = cls(installation, task)
        account.project = account.project.model_copy(update={"worktrees": False})
        return account

    @cached_property
    def worktree(self) -> Path:
        """Where the task worked, if it began in a worktree under data format 1."""
        return self.installation.worktrees / f"{self.path.name}-{self.files.name}"

    def ledger(self) -> Ledger:
        found = load_ledger(self.files) or read_format_1(self) or Ledger(str(self.folder.top))
        if found.standing != "none" and Path(found.top) != self.folder.top:
            raise RingbackError(f"its changes are to {found.top}, and the project has moved")
        return found

    @contextmanager
    def opened(self) -> Iterator[Ledger]:
        """Gives the ledger to change, while no other task's changes move, and saves it."""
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
        """Changes the owner's folder, wholly or not at all. The ledger already says that it has."""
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
        return joined(self.store.git, first, second)

    def changed_files(self, ledger: Ledger, waiting: Delta | None = None) -> Differences:
        """All that the task has changed, wherever that is now."""
        whole = self.joined(ledger.applied, ledger.waiting if waiting is None else waiting)
        if not whole and ledger.undone and waiting is None:
            whole = self.joined(ledger.undone[-1].applied, ledger.undone[-1].waiting)
        return whole.elsewhere | whole.files

    def named(self, paths: Differences | list[str]) -> list[str]:
        """As the owner would name them, from the project's folder."""
        return [os.path.relpath(self.folder.top / path, self.path) for path in paths]

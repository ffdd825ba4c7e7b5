"""The folder in which one task works: the project's own, or a worktree of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from pathlib import Path

from ringback_local.agents.environment import bare_environment
from ringback_local.changes.git import Git
from ringback_local.changes.ledger import Ledger, load_ledger
from ringback_local.changes.records import Changes
from ringback_local.changes.snapshots import Snapshots, head_of
from ringback_local.changes.turns import Turn, take_turn
from ringback_local.installation import Installation
from ringback_local.path_names import name_for
from ringback_local.sandbox.walls import repository_problem
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.git import Repository
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.evidence import NO_UNDO
from ringback_runtime.tasks.task import Task


def worktree_problem(project: Path) -> str | None:
    if repository_problem(project):
        return "worktrees need a project that is the top of a git repository"
    return None


def project_named(installation: Installation, name: str) -> Project:
    project = installation.context().settings.projects.get(name)
    if project is None or not project.path.is_dir():
        raise RingbackError(f"the project {name} or its folder has been removed")
    return project


def git_in(installation: Installation, folder: Path, project: Path) -> Git:
    settings, places = installation.context().settings, installation.places(project)
    return Git(folder, bare_environment(installation.environment, settings, places))


class Checkout:
    def __init__(self, installation: Installation, task: Task, *, to_run: bool = False) -> None:
        """Only a task that is about to run is given a worktree that does not exist."""
        project = project_named(installation, task.project)
        self.installation, self.task, self.project = installation, task, project
        self.branch = f"ringback/task-{task.id}"
        self.main = project.path.resolve()
        worktree = installation.worktrees / f"{self.main.name}-{installation.folder_of(task).name}"
        wants_one = to_run and project.worktrees and not repository_problem(self.main)
        self.folder = worktree if wants_one or worktree.exists() else self.main

    @property
    def is_worktree(self) -> bool:
        return self.folder != self.main

    @property
    def places(self) -> Places:
        return self.installation.places(self.folder)

    @property
    def git(self) -> Git:
        return git_in(self.installation, self.folder, self.main)

    @property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.git, self.installation.data_dir / "snapshots" / name_for(self.main))

    @cached_property
    def has_undo(self) -> bool:
        """A folder inside a repository counts only if that tracks something in it."""
        return not repository_problem(self.main) or bool(self.in_main().git.answer("ls-files"))

    def take_turn(self) -> Turn | None:
        return take_turn(self.installation.data_dir, self.folder)

    def require_turn(self) -> Turn:
        if (turn := self.take_turn()) is None:
            raise RingbackError(f"something is working in {self.task.project}; wait, or stop it")
        return turn

    def require_safe_git(self) -> None:
        """Before git checks out, commits, merges or pushes, all of which heed its settings."""
        for folder in filter(Path.exists, {self.main, self.folder}):
            if Repository(self.installation.places(folder)).has_settings_that_run_project_files():
                raise RingbackError(
                    "git's settings there would run a file that a task could have changed"
                )

    @contextmanager
    def running(self) -> Iterator[None]:
        """A new worktree in which nothing is done is not left behind."""
        if self.project.worktrees and (problem := worktree_problem(self.main)):
            raise RingbackError(problem)
        if not self.has_undo:
            yield
            return
        if is_new := not self.folder.exists():
            self._add_worktree()
        try:
            with self.recording():
                yield
        finally:
            if is_new and not self.ledger().changes and not self.untracked():
                self.remove_worktree()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Whatever changes inside the block is the task's. The caller has the turn."""
        ledger = self.ledger()
        ledger.opened = self.snapshots.take(also=ledger.changes.files)
        self.save(ledger)
        try:
            yield
        finally:
            self.save(self._closed(ledger))

    def ledger(self) -> Ledger:
        """The caller has the turn, so a run that is still open is one that was killed."""
        if (ledger := self._load()).opened:
            ledger.is_unsure = True
            self.save(self._closed(ledger))
        return ledger

    def changes_so_far(self) -> Changes:
        """It writes nothing down, so it needs no turn."""
        return self._closed(self._load()).changes

    def untracked(self) -> list[str]:
        """Those that are not ignored. A repository inside this one is named as a folder."""
        return self.git.names("ls-files", "--others", "--exclude-standard")

    def save(self, ledger: Ledger) -> None:
        ledger.save(self._ledger_file)

    def in_main(self) -> "Checkout":
        twin = copy(self)
        twin.folder = self.main
        return twin

    def remove_worktree(self) -> None:
        main = self.in_main().git
        main("worktree", "remove", "--force", str(self.folder))
        main.answer("branch", "--delete", self.branch)  # Refused if it holds unmerged work.
        self.folder = self.main

    def _add_worktree(self) -> None:
        self.require_safe_git()
        main, place = self.in_main().git, str(self.folder)
        if head_of(main).commit is None:
            raise RingbackError("a worktree starts from a commit; make one, or turn worktrees off")
        make_directory(self.folder.parent)
        exists = main.answer("rev-parse", "--verify", f"refs/heads/{self.branch}")
        main(
            "worktree",
            "add",
            "--force",
            *((place, self.branch) if exists else ("-b", self.branch, place)),
        )
        self._ledger_file.unlink(missing_ok=True)

    @property
    def _ledger_file(self) -> Path:
        return self.installation.folder_of(self.task) / f"changes-{name_for(self.folder)}.json"

    def _load(self) -> Ledger:
        if not self.has_undo:
            raise RingbackError(NO_UNDO)
        return load_ledger(self._ledger_file) or Ledger(began_at=head_of(self.git))

    def _closed(self, ledger: Ledger) -> Ledger:
        if before := ledger.opened:
            ledger.close(before, self.snapshots.take(since=before))
        return ledger

"""This machine's Ringback: its files, its store, and the context that handlers get from them."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ringback_local.machine import log_files
from ringback_local.machine.claude_desk import secret_files, secrets_of, user_settings
from ringback_local.machine.cloud import find_deployment, joined_context
from ringback_local.machine.lent_files import LentFiles, secrets_among
from ringback_local.machine.releases import installed_paths, on_trial, releases_folder
from ringback_local.machine.service_variables import carried_for
from ringback_local.machine.wakeups import Wakeups
from ringback_local.path_names import name_for
from ringback_runtime.context import Clock, Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.home import Home
from ringback_runtime.store.files import FolderFiles
from ringback_runtime.store.format import NewerData
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.store.sqlite import SqliteStore, database_in
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.logs import start_logging
from ringback_runtime.text.redactor import Redactor

log = logging.getLogger(__name__)

_FRESH_SECONDS = 30
_MOST_OBTAINED = 200


class Installation:
    """Ringback on this machine: its settings, folders and store, and the `Context` made of them.

    If the machine has joined a deployment, the store is the deployment's.
    """

    def __init__(
        self, environment: Mapping[str, str], clock: Clock = time, *, is_patient: bool = False
    ) -> None:
        self.environment = environment
        self.home = Home(environment)
        self._clock = clock
        self._reloading = threading.Lock()
        self._watched = (*self.home.files, user_settings(environment))
        self._stamp = [_stamp(file) for file in self._watched]
        self._obtained: deque[str] = deque(maxlen=_MOST_OBTAINED)
        self._loaded_at = time.monotonic()
        own = self.home.settings()
        self.data_dir = own.data_dir
        self.deployment = find_deployment(own, is_patient=is_patient) if own.deployment else None
        self.store = self.deployment.store if self.deployment else self._own_store()
        # Beside the data and not in it, since a task may not touch anything in there.
        self.copies = Path(f"{self.data_dir.resolve()}-copies")
        if " " in str(self.copies):  # As on macOS. Scripts that name a moved copy would break.
            self.copies = self.owners_home / ".ringback-copies" / name_for(self.data_dir.resolve())
        self.worktrees = Path(f"{self.data_dir.resolve()}-worktrees")
        """The folder that holds the git worktrees of tasks from data format 1."""
        self.lent = LentFiles(self.data_dir)
        self._stamp += [_stamp(self.lent.listing)]
        self.files = FolderFiles(self.data_dir / "files")
        self.wakeups = Wakeups(self.data_dir)
        self.latest = self._load()

    def context(self) -> Context:
        """Returns the context for handlers, reloaded if the settings or the PIN have changed.

        After a bad edit, it keeps the last good ones.
        """
        with self._reloading:
            is_stale = self.deployment and time.monotonic() - self._loaded_at > _FRESH_SECONDS
            if (stamp := self._files_stamp()) != self._stamp or is_stale:
                self._stamp, self._loaded_at = stamp, time.monotonic()
                try:
                    self.latest = self._load()
                except (RingbackError, OSError, Unavailable) as error:
                    log.error("keeping the previous settings: %s", error)
            return self.latest

    def hide(self, secret: str) -> None:
        """Has this process's redactor hide a secret from now on. It is stored nowhere."""
        with self._reloading:
            if not self.latest.redact.holds_known_secret(secret):
                self._obtained.append(secret)
                self.latest = replace(self.latest, redact=self.latest.redact.also([secret]))

    @property
    def owners_home(self) -> Path:
        return Path(self.environment.get("HOME") or Path.home()).resolve()

    @property
    def tasks_folders(self) -> list[Path]:
        """Every folder in which a task can write: the copies, old worktrees and the projects."""
        projects = self.context().settings.projects.values()
        return [self.copies, self.worktrees, *(project.path for project in projects)]

    def start_logging(self) -> None:
        """Starts this process's logging, at the level in the settings and with secrets removed."""
        level = self.latest.settings.log_level
        start_logging(lambda: self.latest.redact, level, log_files.writer(self.data_dir))

    def folder_of(self, task: Task) -> Path:
        """Returns the folder in which Ringback keeps its own files about a task.

        Its name includes the time, since a task in an earlier store could have had the same number.
        """
        return self.data_dir / "tasks" / f"{task.id}-{task.created_at:.0f}"

    def agents_folder_of(self, task: Task) -> Path:
        """Returns the folder for an agent's own files, when it may share none with other tasks."""
        return self.folder_of(task) / "agent"

    def places(self, project: Path) -> Places:
        """Returns the paths that the policy must know to rate a request in this project."""
        installed = [*installed_paths(), releases_folder(self.data_dir)]
        private: tuple[Path, ...] = (self.home.path, self.data_dir, self.wakeups.directory)
        # These include AWS's, and whoever reads a deployment's credentials can give verdicts.
        private += tuple(secret_files(self.environment, project))
        linked = (file for file in self.home.files if file.is_symlink())
        return Places(
            project=project.resolve(),
            home=self.owners_home,
            # Unlike `resolve`, this does not raise on a link that loops.
            private=tuple(Path(os.path.realpath(path)) for path in (*private, *linked)),
            installed=tuple(path.resolve() for path in installed),
        )

    def _own_store(self) -> SqliteStore:
        """Opens this machine's SQLite store, and explains if a pending upgrade has migrated it."""
        try:
            return SqliteStore(database_in(self.data_dir))
        except NewerData:
            if on_trial(self.home) is None:
                raise
            raise RingbackError(
                "an upgrade has the data; wait for it, or if it was cut short, run: ringback serve"
            ) from None

    def _load(self) -> Context:
        """Reads the settings and the PIN, and builds a new context from them."""
        settings = self.home.settings()
        projects = (project.path for project in settings.projects.values())
        others = [*self.lent.values(), *secrets_of(self.environment, projects), *self._obtained]
        others += secrets_among(carried_for(self.environment))
        if self.deployment:
            joined = joined_context(self.deployment, settings, self._clock)
            return self._also_waking_here(replace(joined, redact=joined.redact.also(others)))
        return Context(
            settings=settings,
            pin=self.home.pin(),
            vault=self.home.pin_file,
            store=self.store,
            files=self.files,
            clock=self._clock,
            redact=Redactor([*settings.secrets, *others]),
            wake=self.wakeups.wake_all,
        )

    def _also_waking_here(self, joined: Context) -> Context:
        """Returns a deployment's context, changed so that commits also wake local processes."""

        def wake(topics: Collection[Topic]) -> None:
            self.wakeups.wake_all(topics)
            joined.wake(topics)

        return replace(joined, wake=wake)

    def _files_stamp(self) -> list[tuple[int, int, int] | None]:
        """Returns a value that changes whenever a file that the context is built from does."""
        return [_stamp(file) for file in (*self._watched, self.lent.listing)]


def _stamp(file: Path) -> tuple[int, int, int] | None:
    """Returns a file's inode, change time and size, to detect edits by, or None if missing."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size

"""Publishes this machine's skills and tools, and deletes local data that is old or forgotten."""

import os
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from stat import S_IFDIR

from ringback_local.agents.skills import installed_skills
from ringback_local.copies.trees import remove
from ringback_local.machine import disk_use
from ringback_local.machine.installation import Installation
from ringback_local.tools.catalogue import publish_tools
from ringback_local.worker.copy_cleanup import look_after_disk
from ringback_local.worker.forgotten_conversations import erase_conversation
from ringback_runtime.context import Context
from ringback_runtime.retention import Leftover
from ringback_runtime.settings.private_files import DIRECTORY_MODE
from ringback_runtime.store import backups
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task
from ringback_runtime.tools.skills import publish_skills

_DAY_SECONDS = 24 * 3600
_FILES_KEPT_SECONDS = 30 * _DAY_SECONDS


def keep_house(installation: Installation, machine: str | None, context: Context) -> None:
    """Publishes this machine's skills and tools, and clears out old files, copies and backups."""
    skills = list(installed_skills(installation.owners_home).values())
    context.transact(partial(publish_skills, machine=machine, skills=skills))
    clear_leftovers(installation, machine)
    publish_tools(installation, machine)
    installation.files.delete_older_than(time.time() - _FILES_KEPT_SECONDS)
    look_after_disk(installation)
    backups.delete_backups(installation.data_dir, before=time.time() - backups.KEPT_SECONDS)
    measured = disk_use.saved_file(installation)
    if not measured.exists() or abs(time.time() - measured.stat().st_mtime) > _DAY_SECONDS:
        _clear_after_kills(installation)
        disk_use.save_measurement(installation)


def clear_leftovers(installation: Installation, machine: str | None) -> None:
    """Erases this machine's journals and agents' sessions of tasks that were forgotten."""
    context = installation.context()
    view = context.read()
    for leftover in list(view.scan(Leftover, "all")):
        task = view.require(Task, leftover.key)
        if machine and task.machine not in (None, machine):
            continue
        erase_conversation(installation, task, leftover.session)
        context.transact(partial(_cleared, key=leftover.key))


def _clear_after_kills(installation: Installation) -> None:
    """Deletes the sockets and temporary folders that killed processes left behind."""
    installation.wakeups.delete_dead()
    stores = installation.data_dir / "snapshots"
    random_part = "[a-z0-9_]" * 8  # As `tempfile` makes it.
    runs = Path(tempfile.gettempdir()).glob(f"ringback-{random_part}/scratch")
    for folder in (
        *(each.parent for each in runs),
        *stores.glob(f"tmp{random_part}"),
        *stores.glob(f"*/tmp{random_part}"),
        *installation.copies.glob(f"tmp{random_part}"),
    ):
        with suppress(OSError):
            status = folder.lstat()
            is_ours = status.st_uid == os.getuid() and status.st_mode == S_IFDIR | DIRECTORY_MODE
            if is_ours and status.st_mtime < time.time() - _FILES_KEPT_SECONDS:
                remove(folder)


def _cleared(tx: Transaction, key: str) -> None:
    """Deletes a task's `Leftover` record, now that its files are erased."""
    tx.delete(Leftover, key)

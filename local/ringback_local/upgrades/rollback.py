"""Restores the old release's data, when a new release has migrated it and then failed to start."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

import psutil

from ringback_local.machine import releases
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import sole_use_of
from ringback_local.processes.descendants import kill_all
from ringback_local.upgrades import trial
from ringback_runtime.access.lockdown_state import Lockdown
from ringback_runtime.lockdown import lock_down
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.private_files import create_file, replace_file
from ringback_runtime.store.migrator import go_back
from ringback_runtime.store.sqlite import database_in

_DYING_SECONDS = 5


def take_data_back(environment: Mapping[str, str]) -> None:
    """Restores the database from before an upgrade, if the release on trial did not come up.

    A lockdown that the failed release recorded is applied again.
    """
    home = Home(environment)
    data_dir, tried = home.settings().data_dir, releases.on_trial(home)
    if tried is None or releases.is_running(tried) or not database_in(data_dir).exists():
        return
    owed_lockdown = tried / "locked-down"  # A file, so that a crash halfway cannot lift it.
    with sole_use_of(data_dir):  # A trial that is still under way holds this.
        end_leftovers_of(tried)  # Or what they acknowledged now would be in neither copy.
        if _is_locked_down(database_in(data_dir)):
            create_file(owed_lockdown, "")
        if set_aside := go_back(database_in(data_dir)):
            _explain(tried / trial.FAILURE, set_aside)
        if owed_lockdown.exists():
            Installation(environment).context().transact(lambda tx: lock_down(tx, "Ringback"))
            owed_lockdown.unlink()


def end_leftovers_of(release: Path) -> None:
    """Kills the processes that a failed release left running, and waits for them.

    That release ran in this very process, so they are its descendants.
    """
    leftovers = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline()[:1] == [releases.python_in(release)]:
                leftovers.append(process)
    kill_all(leftovers)
    psutil.wait_procs(leftovers, _DYING_SECONDS)


def _is_locked_down(database: Path) -> bool:
    """Returns whether a database, even of a later format, records a lockdown that is in force.

    It uses SQL because the store refuses a later format. No release removes a table or a field.
    """
    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute("SELECT body FROM items WHERE kind = ?", (Lockdown.kind,))
        return any(Lockdown.model_validate_json(body).lifted_at is None for (body,) in rows)


def _explain(failure: Path, set_aside: Path) -> None:
    """Adds to the `failure` file, which the owner is shown, where the newer data was put."""
    with suppress(OSError):
        causes = [failure.read_text()] if failure.exists() else []
        news = f"all that it was told, even a revocation, is set aside in backups/{set_aside.name}"
        replace_file(failure, "; ".join([news, *causes]))

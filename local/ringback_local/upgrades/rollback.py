"""Restores the old release's data, when a new release has migrated it and then failed to start."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from ringback_local.machine import releases
from ringback_local.machine.single_instance import sole_use_of
from ringback_local.processes.descendants import kill_all
from ringback_local.upgrades import trial
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.store.backups import backup_of
from ringback_runtime.store.format import FORMAT
from ringback_runtime.store.migrator import go_back
from ringback_runtime.store.sqlite import database_in, revoke_in_backup

_DYING_SECONDS = 5


def take_data_back(environment: Mapping[str, str]) -> None:
    """Restores the database from before an upgrade, if the release on trial did not come up.

    Whatever was revoked meanwhile stays revoked, even if that release left the backup alone.
    """
    home = Home(environment)
    data_dir, tried = home.settings().data_dir, releases.on_trial(home)
    database = database_in(data_dir)
    if tried is None or releases.is_running(tried) or not database.exists():
        return
    with sole_use_of(data_dir):  # A trial that is still under way holds this.
        end_leftovers_of(tried)  # Or what they acknowledged now would be in neither copy.
        revoke_in_backup(database, backup_of(database, FORMAT))  # First, in case of a crash.
        if set_aside := go_back(database):
            _explain(tried / trial.FAILURE, set_aside)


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


def _explain(failure: Path, set_aside: Path) -> None:
    """Adds to the `failure` file, which the owner is shown, where the newer data was put."""
    with suppress(OSError):
        causes = [failure.read_text()] if failure.exists() else []
        news = f"revocations hold; all else it was told is set aside in backups/{set_aside.name}"
        replace_file(failure, "; ".join([news, *causes]))

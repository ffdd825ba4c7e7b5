"""Gives the old release its data again, when a new one has migrated it and then not come up."""

from contextlib import suppress

from ringback_local.server.running import sole_use_of
from ringback_local.upgrades import releases, trial
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.store.migrating import go_back
from ringback_runtime.store.sqlite import database_in


def take_data_back(home: Home) -> None:
    data_dir, tried = home.settings().data_dir, releases.on_trial(home)
    if tried is None or releases.is_running(tried) or not database_in(data_dir).exists():
        return
    with sole_use_of(data_dir):  # A trial that is still under way holds this.
        set_aside = go_back(database_in(data_dir))
    if set_aside:
        failure = tried / trial.FAILURE  # The owner is told what this holds.
        with suppress(OSError):
            causes = [failure.read_text()] if failure.exists() else []
            news = f"anything sent to it is set aside in backups/{set_aside.name}"
            replace_file(failure, "; ".join([news, *causes]))

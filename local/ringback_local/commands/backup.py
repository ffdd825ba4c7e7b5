"""The `export` and `import` commands, which copy all stored state to and from a zip."""

import io
import os
from collections import Counter
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from invoke.context import Context

from ringback_local.commands.base.decorator import command
from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import sole_use_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import create_file, replace_file
from ringback_runtime.store.archive import read_archive, write_archive
from ringback_runtime.store.backups import KEPT_SECONDS, backups_in
from ringback_runtime.store.format import FORMAT
from ringback_runtime.store.records import Topic

_LOCAL = "Use this machine's own store, even if it has joined a deployment."


@command(file="The zip to write.", local=_LOCAL)
def export(_: Context, file: str, local: bool = False) -> None:
    """Write every task with its changes, and every pairing, transcript and attachment, to a zip."""
    content, counts, left_out = _exported(_installation(local))
    if not create_file(path := _path(file), content):
        raise RingbackError(f"{path} already exists; choose another name")
    say(f"Exported {_summary(counts)} to {path}.")
    for sentence in left_out:
        say(sentence)


@command(
    "import", file="A zip from export.", replace="Overwrite a store that is in use.", local=_LOCAL
)
def import_(_: Context, file: str, replace: bool = False, local: bool = False) -> None:
    """Make the store hold what an export held. Tasks that were queued then will start."""
    from ringback_local.worker.task_archive import read_tasks

    installation = _installation(local)
    context = installation.context()
    alone = nullcontext() if installation.deployment else sole_use_of(installation.data_dir)
    with alone, _path(file).open("rb") as archive:
        back_up = partial(_back_up, installation)
        counts = read_archive(
            context.store, context.files, archive, replace=replace, back_up=back_up
        )
        with ZipFile(archive) as opened:
            read_tasks(installation, opened)
    context.wake(list(Topic))
    say(f"Imported {_summary(counts)}.")
    if counts["access"]:
        say("Whoever was paired then is paired now, unless this store has since revoked them.")
        say("See: ringback access.list")


def _exported(installation: Installation) -> tuple[bytes, Counter[str], list[str]]:
    """Returns an export, the count of each kind of record, and sentences on the work left out."""
    from ringback_local.worker.task_archive import write_tasks

    context, archive = installation.context(), io.BytesIO()
    counts = write_archive(context.store, context.files, archive)
    with ZipFile(archive, "a", ZIP_DEFLATED, strict_timestamps=False) as opened:
        left_out = write_tasks(installation, opened)
    return archive.getvalue(), counts, left_out


def _back_up(installation: Installation) -> None:
    """Exports the store to this machine's backups, since the owner may import the wrong zip."""
    when = datetime.now().astimezone().strftime("%Y%m%d-%H%M%S-%f")
    path = backups_in(installation.data_dir) / f"before-import-format-{FORMAT}-{when}.zip"
    try:
        content, _, left_out = _exported(installation)
        replace_file(path, content)
    except (RingbackError, OSError) as error:
        raise RingbackError(f"nothing was changed, since the backup failed: {error}") from None
    say(f"A copy of what this replaces is in {path}, for {KEPT_SECONDS // 86400} days.")
    for sentence in left_out:
        say(sentence)


def _installation(is_local: bool) -> Installation:
    """Returns the installation. With `is_local`, it ignores any deployment that was joined."""
    return Installation({**os.environ, **({"RINGBACK_DEPLOYMENT": ""} if is_local else {})})


def _path(typed: str) -> Path:
    """Returns a typed path as an absolute one, with `~` expanded."""
    return Path(os.path.expanduser(typed.strip())).absolute()  # noqa: PTH111 - never raises


def _summary(counts: Counter[str]) -> str:
    """Returns, in words, how many records there are in all and how many are tasks."""
    return f"{counts.total():,} records (tasks: {counts['task']:,})"

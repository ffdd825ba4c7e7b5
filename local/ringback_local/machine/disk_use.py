"""Measures the disk that each part of an installation uses."""

import json
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ringback_local.machine.installation import Installation
from ringback_local.machine.releases import releases_folder
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.store.backups import backups_in
from ringback_runtime.store.sqlite import database_in

_BLOCK_BYTES = 512


@dataclass(frozen=True)
class Use:
    """The bytes that one part uses, and whether all of its files were counted."""

    size: int
    is_whole: bool


def measure(installation: Installation, *, most_files: float = math.inf) -> dict[str, Use]:
    """Returns each part's use of the disk, counting at most `most_files` in each."""
    parts = _parts(installation)
    tops = {str(top) for each in parts.values() for top in each}
    return {name: _use_of(each, tops, most_files) for name, each in parts.items()}


def saved_file(installation: Installation) -> Path:
    """Returns the path of the file that holds the last full measurement."""
    return installation.data_dir / "disk-use.json"


def save_measurement(installation: Installation) -> None:
    """Measures every part in full, however long that takes, and saves the sizes."""
    sizes = {name: use.size for name, use in measure(installation).items()}
    replace_file(saved_file(installation), json.dumps(sizes))


def saved_sizes(installation: Installation) -> dict[str, int]:
    """Returns each part's size at the last full measurement, or nothing if there is none."""
    with suppress(OSError, ValueError):
        return dict(json.loads(saved_file(installation).read_bytes()))
    return {}


def _parts(installation: Installation) -> dict[str, list[Path]]:
    """Returns each part's files and folders. One inside another's counts only for its own part."""
    data = installation.data_dir
    return {
        "store": list(data.glob(f"{database_in(data).name}*")),
        "attachments": [installation.files.folder],
        "copies": [installation.copies, installation.worktrees],
        "caches": list(installation.copies.glob("*/[0-9]*/*caches")),
        "tasks' changes and conversations": [data / "tasks", data / "snapshots"],
        "agents' histories": [data / "agents"],
        "backups": [backups_in(data)],
        "logs": [data / "logs"],
        "speech models": [data / "speech"],
        "upgrades": [releases_folder(data)],
        "other": [data],
    }


def _use_of(tops: Iterable[Path], others: set[str], most_files: float) -> Use:
    """Adds up what is under `tops` but not under `others`, following no link that it finds."""
    blocks, counted, linked = 0, 0, set()
    folders = []
    for top in tops:
        with suppress(OSError):
            if top.is_dir():
                folders.append(str(top))
            else:
                blocks += top.lstat().st_blocks
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in (each for each in entries if each.path not in others):
                if (counted := counted + 1) > most_files:
                    return Use(blocks * _BLOCK_BYTES, is_whole=False)
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    if status.st_ino not in linked:
                        blocks += status.st_blocks
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif status.st_nlink > 1:
                        linked.add(status.st_ino)
    return Use(blocks * _BLOCK_BYTES, is_whole=True)

"""`doctor`'s check of how much disk Ringback uses, and how much is left."""

import shutil
import time

from ringback_local.commands.doctor.result import CheckResult
from ringback_local.machine import disk_use
from ringback_local.machine.installation import Installation

MOST_FILES = 10_000
"""How many files are counted in each part. A larger part has the figure that `serve` last saved."""
_LOW_BYTES = 10**9
_CURES = {
    "store": "set transcript_retention_days and task_retention_days, to slow the store's growth",
    "copies": "lower copies_limit_gb",
    "caches": "lower copies_limit_gb",
    "tasks' changes and conversations": "lower copies_limit_gb, or set task_retention_days",
    "backups": "delete what is in {data}/backups",
    "speech models": "delete the models that you do not use from {data}/speech",
}


def check_disk(installation: Installation) -> CheckResult:
    """Reports the disk that each part uses, largest first, and warns if little is free."""
    data, saved = installation.data_dir, disk_use.saved_sizes(installation)
    sizes, words = {}, {}
    for name, use in disk_use.measure(installation, most_files=MOST_FILES).items():
        if use.is_whole:
            sizes[name], words[name] = use.size, _in_words(use.size)
        elif saved.get(name, 0) > use.size:
            when = time.localtime(disk_use.saved_file(installation).stat().st_mtime)
            day = time.strftime("%d %b", when)
            sizes[name], words[name] = saved[name], f"{_in_words(saved[name])} on {day}"
        else:
            sizes[name], words[name] = use.size, f"over {_in_words(use.size)}"
    largest = sorted(filter(sizes.__getitem__, sizes), key=sizes.__getitem__, reverse=True)
    used = ", ".join(f"{name} {words[name]}" for name in largest) or "nothing"
    folders = [each for each in (data, installation.copies) if each.exists()] or [
        installation.owners_home
    ]
    free, folder = min((shutil.disk_usage(each).free, str(each)) for each in folders)
    if free >= _LOW_BYTES:
        return "ok", f"{_in_words(free)} free; in use: {used}"
    cure = next((f", or {_CURES[name]}" for name in largest if name in _CURES), "")
    return "warn", (
        f"only {_in_words(free)} is free for {folder}, and tasks and messages fail on a full disk;"
        f" make room there{cure.format(data=data)}; in use: {used}"
    )


def _in_words(size: int) -> str:
    """Formats a number of bytes as "12 kB", "340 MB" or "1.2 GB"."""
    if size >= 10**9:
        return f"{size / 10**9:.1f} GB"
    return f"{size // 10**6} MB" if size >= 10**6 else f"{size // 1000} kB"

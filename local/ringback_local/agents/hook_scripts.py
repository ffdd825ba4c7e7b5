"""Finds what the owner's hooks run, whichever agent they were set up for."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ringback_runtime.policy.places import Places

RINGBACKS_OWN = re.compile(r"ringback_local(/desk/hook\.py|\.workspace\.desk_hook)")
"""Matches the hooks that Ringback installs for the desk, which are not for a task."""


def scripts_named_by(commands: Iterable[str], places: Places, config: Path) -> Iterator[Path]:
    """Yields the owner's files outside the project that their hooks run, for the sandbox to show.

    One in a folder of its own under `config` brings that folder, for what it imports.
    """
    for command in commands:
        with suppress(ValueError):
            for word in shlex.split(command):
                written, real = places.owners.forms(word.rstrip(";"))
                is_secret = places.is_credential(real) or places.is_private(real)
                if real.is_file() and not (is_secret or places.owners.is_tasks_own(real)):
                    if written.is_relative_to(config) and written.parent != config:
                        yield written.parent
                    yield written

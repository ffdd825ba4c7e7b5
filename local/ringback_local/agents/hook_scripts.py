"""Finds what the owner's hooks run, whichever agent they were set up for."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from filecmp import cmp
from itertools import pairwise
from pathlib import Path

from ringback_local.copies.view import View
from ringback_runtime.policy.places import Places

RINGBACKS_OWN = re.compile(r"ringback_local(/desk/hook\.py|\.workspace\.desk_hook)")
"""Matches the hooks that Ringback installs for the desk, which are not for a task."""
_WRITTEN_TO = re.compile(r"""(?:>\|?|\btee(?:\s+-\S+)*\s)\s*(?:"[^"]*"|'[^']*'|[^\s"';|&>])+""")

_PROJECT = r"\$\{?(?!HOME\b)\w+\}?|\$\([^()]*\)"  # Such as $CLAUDE_PROJECT_DIR, or $(git ...).
_IN_AGENTS_FOLDER = r"(?P<path>\.(?:claude|codex|agents)/[\w./-]+)"


def scripts_named_by(commands: Iterable[str], places: Places, config: Path) -> Iterator[Path]:
    """Yields the owner's files outside the project that their hooks run, for the sandbox to show.

    One in a folder of its own under `config` brings that folder, for what it imports. A log
    that a hook writes to is not shown, since it tells of the owner's other work.
    """
    for command in commands:
        folder = None
        for before, word in pairwise(["", *_words_of(_WRITTEN_TO.sub(" ", command))]):
            written, real = places.owners.forms(word.rstrip(";"), folder)
            folder = written if before == "cd" else folder
            is_secret = places.is_credential(real) or places.is_private(real)
            is_file = os.path.isfile(real)  # noqa: PTH113 - a word may be too long for a name
            if is_file and not (is_secret or places.owners.is_tasks_own(real)):
                if written.is_relative_to(config) and written.parent != config:
                    yield written.parent
                yield written


def _words_of(command: str) -> Iterator[str]:
    """Yields a command's words, with those of any command that it gives to `sh -c` or the like."""
    with suppress(ValueError):
        for before, word in pairwise(["", *shlex.split(command)]):
            yield from _words_of(word) if before in ("-c", "-lc") else [word]


def with_owners_scripts(command: str, kept: Path, view: View) -> str:
    """Returns a hook's command with the owner's version of each script that the task has changed.

    `kept` holds those versions, by their paths from the top. An unchanged script is run from the
    copy, since one often finds the project from its own path.
    """

    def owners_version(named: re.Match[str]) -> str:
        for folder in (view.project, view.top):
            tasks = folder / named["path"]
            if (owners := kept / tasks.relative_to(view.top)).is_file():
                is_same = tasks.is_file() and cmp(owners, tasks, shallow=False)
                quotes = f"{named['quote'] or ''}{named['end'] or ''}"
                return named[0] if is_same else f"{quotes}{owners}"
        return named[0]

    by_name = rf'(?P<quote>"?)(?:{_PROJECT}|{re.escape(str(view.project))})(?P<end>"?)/'
    relative = r"""(?<![^\s"'])(?:\./)?"""
    return re.sub(f"(?:{by_name}|{relative}){_IN_AGENTS_FOLDER}", owners_version, command)

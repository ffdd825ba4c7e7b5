"""Takes the stamps of a tree's files, on two cores if there are many.

Most of a warm copy's cost is one `stat` for each file, and Python's threads cannot share that.
So while the caller finds out which files there are, a second process starts on those that there
were last time. The caller then starts from the other end, until the two meet. It never waits, and
takes every stamp that it was not given, so a slow or dead process, or a wrong guess, hides nothing.
"""

import os
import subprocess
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from ringback_local.copies import stamps
from ringback_local.copies.stamps import BATCH, MISSING, WIDTH, stamp_at
from ringback_local.processes.children import BARE_PYTHON

Stamps = dict[str, int]
"""Maps each file's path from the top of a tree to its stamp."""

_FEWEST_SHARED = 3000  # Fewer are done before a process has started.


@contextmanager
def stamping(top: Path, expected: Iterable[str]) -> Iterator[Callable[[Iterable[str]], Stamps]]:
    """Yields a function from paths to their stamps, none of which is older than the block.

    It leaves out files that are gone or out of reach. `expected` is a guess at the paths, on which
    a second process may start.
    """
    try:
        folder = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        yield lambda _: {}
        return
    with ExitStack() as stack:
        stack.callback(os.close, folder)
        shared, answers = list(expected), None
        if len(shared) >= _FEWEST_SHARED:
            with suppress(OSError):
                answers = stack.enter_context(_process(folder, shared))

        def take(paths: Iterable[str]) -> Stamps:
            known = {} if answers is None else _meet(folder, shared, answers)
            # A file that was missing may have been made since, or its folder unlocked.
            return {
                path: found
                for path in paths
                if (found := known.get(path) or stamp_at(folder, path)) != MISSING
            }

        yield take


@contextmanager
def _process(folder: int, paths: list[str]) -> Iterator[int]:
    """Starts a process that stamps these paths, and yields the descriptor of its output file."""
    with TemporaryFile() as asked, TemporaryFile() as answers:
        asked.write(os.fsencode("\0".join(paths)))
        asked.seek(0)
        with subprocess.Popen(
            [*BARE_PYTHON, stamps.__file__, str(folder)],
            stdin=asked,
            stdout=answers,
            stderr=subprocess.DEVNULL,
            pass_fds=[folder],
            cwd="/",
            env={},
        ) as process:
            try:
                yield answers.fileno()
            finally:
                process.kill()


def _meet(folder: int, shared: list[str], answers: int) -> Stamps:
    """Returns the shared paths' stamps, working backwards until the process has done the rest."""
    found, left = [MISSING] * len(shared), len(shared)
    while os.fstat(answers).st_size < left * WIDTH:
        start = max(left - BATCH, 0)
        found[start:left] = [stamp_at(folder, path) for path in shared[start:left]]
        left = start
    found[:left] = array("q", os.pread(answers, left * WIDTH, 0))
    return dict(zip(shared, found, strict=True))

"""Shares files out among parser processes, and carries on if a file kills its parser."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from ringback_local.processes.children import module_command
from ringback_local.workspace.graph.facts import Facts, digest_of
from ringback_local.workspace.plain_files import Unreadable
from ringback_local.workspace.sources import Sources
from ringback_runtime.errors import RingbackError

_FILES_FOR_A_PARSER, _MOST_PARSERS = 100, 8


def parse_all(sources: Sources, paths: list[str]) -> dict[str, tuple[str, Facts]]:
    """Parses files in parallel processes, and returns each one's digest and facts, by path."""
    count = min(1 + len(paths) // _FILES_FOR_A_PARSER, os.cpu_count() or 1, _MOST_PARSERS)
    by_size = sorted(paths, key=lambda path: sources.files[path].st_size)  # For even shares.
    with ThreadPoolExecutor(count) as pool:
        shares = pool.map(partial(_parse, sources), (by_size[n::count] for n in range(count)))
        return {path: found for share in shares for path, found in share.items()}


def digest_now(sources: Sources, path: str) -> str | None:
    """Returns the hash of a file's present content, or None if it cannot be read."""
    with suppress(Unreadable):
        return digest_of(sources.read(path))
    return None


def _parse(sources: Sources, paths: list[str]) -> dict[str, tuple[str, Facts]]:
    """Parses files in one child process, starting another after any file that kills it."""
    found: list[tuple[str, Facts]] = []
    while left := paths[len(found) :]:
        done = subprocess.run(
            module_command(f"{__package__}.parser_process"),
            input=json.dumps([f"{sources.root}/{path}" for path in left]).encode(),
            capture_output=True,
            env=sources.git.environment,
        )
        if done.returncode > 0:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise RingbackError(f"the parser cannot run ({cause}); install Ringback again")
        lines = map(json.loads, done.stdout.split(b"\n")[:-1])
        found += [(digest, Facts(*facts)) for digest, facts in lines]
        if done.returncode and len(found) < len(paths):
            digest = digest_now(sources, paths[len(found)]) or ""
            found.append((digest, Facts(problem="hangs or crashes the parser")))
    return dict(zip(paths, found, strict=False))

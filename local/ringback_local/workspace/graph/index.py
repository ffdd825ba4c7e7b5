"""Keeps each file's facts in `data/`, and parses a file again only if its content has changed."""

import json
import os
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.facts import Facts, digest_of
from ringback_local.workspace.graph.languages import grammar_of
from ringback_local.workspace.plain_files import Unreadable
from ringback_runtime.errors import RingbackError

_NAME = "index"
_VERSION = b"1"  # Raise it whenever the same file would give other facts.
_SETTLING_NS = 2_000_000_000  # A file's times may be too coarse to show a second edit this soon.
_FILES_FOR_A_PARSER, _MOST_PARSERS = 100, 8


class _Entry(NamedTuple):
    stamp: str
    """Of the file's size and times. While it holds, the file need not even be read."""
    digest: str
    facts: Facts


@dataclass(frozen=True)
class Index:
    facts: dict[str, Facts]
    parsed: list[str]
    """Those that had to be parsed this time."""


def indexed(workspace: Workspace) -> Index:
    known, settled = _loaded(workspace.recall(_NAME)), time.time_ns() - _SETTLING_NS
    entries, stale = {}, {}
    for path, status in workspace.sources.files.items():
        if not grammar_of(path):
            continue
        changed_at = status.st_ctime_ns
        stamp = f"{status.st_ino} {status.st_size} {changed_at}" if changed_at < settled else ""
        if (entry := known.get(path)) and stamp and entry.stamp == stamp:
            entries[path] = entry
        elif entry and entry.digest == _digest_now(workspace, path):
            entries[path] = entry._replace(stamp=stamp)
        else:
            stale[path] = stamp
    for path, (digest, facts) in _parse_all(workspace, list(stale)).items():
        entries[path] = _Entry(stale[path] if digest else "", digest, facts)
    if entries != known:
        workspace.keep(_NAME, _packed(entries))
    return Index({path: entries[path].facts for path in sorted(entries)}, list(stale))


def _packed(entries: dict[str, _Entry]) -> bytes:
    """A heading, a table, and then a line of details for each row, which is not parsed to load."""
    rows = [
        (path, stamp, digest, facts.imports, facts.is_program, facts.problem)
        for path, (stamp, digest, facts) in entries.items()
    ]
    details = (each.facts.details for each in entries.values())
    body = "\n".join([json.dumps(rows, separators=(",", ":")), *details]).encode()
    return _heading(body) + b"\n" + body


def _loaded(kept: bytes | None) -> dict[str, _Entry]:
    heading, _, body = (kept or b"").partition(b"\n")
    if heading != _heading(body):
        return {}
    rows, *details = body.decode().split("\n")
    return {
        path: _Entry(stamp, digest, Facts(imports, packed, is_program, problem))
        for (path, stamp, digest, imports, is_program, problem), packed in zip(
            json.loads(rows), details, strict=True
        )
    }


def _heading(body: bytes) -> bytes:
    return b"%b %d" % (_VERSION, zlib.crc32(body))


def _digest_now(workspace: Workspace, path: str) -> str | None:
    with suppress(Unreadable):
        return digest_of(workspace.sources.read(path))
    return None


def _parse_all(workspace: Workspace, paths: list[str]) -> dict[str, tuple[str, Facts]]:
    count = min(1 + len(paths) // _FILES_FOR_A_PARSER, os.cpu_count() or 1, _MOST_PARSERS)
    with ThreadPoolExecutor(count) as pool:
        shares = pool.map(partial(_parse, workspace), (paths[n::count] for n in range(count)))
        return {path: found for share in shares for path, found in share.items()}


def _parse(workspace: Workspace, paths: list[str]) -> dict[str, tuple[str, Facts]]:
    found: list[tuple[str, Facts]] = []
    while left := paths[len(found) :]:
        done = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.parsing"],
            input=json.dumps([f"{workspace.root}/{path}" for path in left]).encode(),
            capture_output=True,
            env=workspace.git.environment,
        )
        if done.returncode > 0:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise RingbackError(f"the parser cannot run ({cause}); install Ringback again")
        lines = map(json.loads, done.stdout.split(b"\n")[:-1])
        found += [(digest, Facts(*facts)) for digest, facts in lines]
        if done.returncode and len(found) < len(paths):
            digest = _digest_now(workspace, paths[len(found)]) or ""
            found.append((digest, Facts(problem="hangs or crashes the parser")))
    return dict(zip(paths, found, strict=False))

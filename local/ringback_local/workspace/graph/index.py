"""Caches each file's parsed facts and imports in `data/`, and redoes only what has changed."""

import hashlib
import json
import os
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.facts import Facts
from ringback_local.workspace.graph.languages import grammar_of
from ringback_local.workspace.graph.parsers import digest_now, parse_all
from ringback_local.workspace.graph.resolver import SETTINGS, Resolver
from ringback_local.workspace.sources import Sources

_NAME = "index"
_VERSION = b"1"  # Raise it whenever the same files would give other facts or imports.
_TOO_RECENT_NS = 2_000_000_000  # File times may be too coarse to show a second edit this soon.


class _Entry(NamedTuple):
    """What the cached index holds for one source file."""

    stamp: str
    """The file's inode, size and change time. While it matches, the file need not be read."""
    digest: str
    facts: Facts
    imported: list[int] | None = None
    """The files that it imports, as positions in the sorted list of all paths."""


@dataclass(frozen=True)
class Index:
    """The facts of every source file, and the files that each one imports."""

    facts: dict[str, Facts]
    imports: dict[str, list[str]]
    parsed: list[str]
    """The files that had to be parsed this time, because the cache did not have them."""


def indexed(workspace: Workspace, also: Iterable[str]) -> Index:
    """Brings the cached index up to date, and returns it.

    `also` may name deleted files, which imports can then still resolve to.
    """
    sources, cutoff_ns = workspace.sources, time.time_ns() - _TOO_RECENT_NS
    known_layout, known = _loaded(workspace.read_cache(_NAME))
    entries, parsed = _refreshed(sources, known, cutoff_ns)
    paths = sorted({*sources.files, *also})
    places = {path: number for number, path in enumerate(paths)}
    layout, resolver = _layout(sources, paths, cutoff_ns), Resolver(sources, places)
    imports = {}
    for path, entry in entries.items():
        if (imported := entry.imported) is None or not layout or layout != known_layout:
            files = resolver.files(path, json.loads(entry.facts.imports))
            imported = sorted(places[each] for each in files)
            entries[path] = entry._replace(imported=imported)
        imports[path] = [paths[each] for each in imported]
    if (layout, entries) != (known_layout, known):
        workspace.write_cache(_NAME, _packed(layout, entries))
    return Index({path: each.facts for path, each in entries.items()}, imports, parsed)


def _refreshed(
    sources: Sources, known: dict[str, _Entry], cutoff_ns: int
) -> tuple[dict[str, _Entry], list[str]]:
    """Returns a current entry for each source file, and the paths that had to be parsed again."""
    entries, stale = {}, {}
    for path in filter(grammar_of, sources.files):
        stamp = _stamp(sources.files[path], cutoff_ns)
        if (entry := known.get(path)) and stamp and entry.stamp == stamp:
            entries[path] = entry
        elif entry and entry.digest == digest_now(sources, path):
            entries[path] = entry._replace(stamp=stamp)
        else:
            stale[path] = stamp
    for path, (digest, facts) in parse_all(sources, list(stale)).items():
        entries[path] = _Entry(stale[path] if digest else "", digest, facts)
    return {path: entries[path] for path in sorted(entries)}, list(stale)


def _layout(sources: Sources, paths: list[str], cutoff_ns: int) -> str:
    """Returns a hash of all that decides how imports resolve: the paths and the settings files.

    It is empty if a settings file changed too recently for its stamp to be trusted.
    """
    stamps = [
        _stamp(each, cutoff_ns) for path, each in sources.files.items() if path.endswith(SETTINGS)
    ]
    whole = os.fsencode("\0".join([*paths, *stamps]))
    return hashlib.sha256(whole).hexdigest() if all(stamps) else ""


def _stamp(status: os.stat_result, cutoff_ns: int) -> str:
    """Returns a string that changes when a file does, or "" if the file changed too recently."""
    changed_at = status.st_ctime_ns
    return f"{status.st_ino} {status.st_size} {changed_at}" if changed_at < cutoff_ns else ""


def _packed(layout: str, entries: dict[str, _Entry]) -> bytes:
    """Serialises the index for the cache.

    It has a heading, the layout, a JSON table, and then two lines for each row, which loading does
    not parse.
    """
    rows = [
        (path, stamp, digest, imported, facts.is_program, facts.problem)
        for path, (stamp, digest, facts, imported) in entries.items()
    ]
    lines = (line for each in entries.values() for line in (each.facts.imports, each.facts.details))
    body = "\n".join([layout, json.dumps(rows, separators=(",", ":")), *lines]).encode()
    return _heading(body) + b"\n" + body


def _loaded(kept: bytes | None) -> tuple[str, dict[str, _Entry]]:
    """Returns the layout and entries of a cached index, both empty if it is damaged or outdated."""
    heading, _, body = (kept or b"").partition(b"\n")
    if heading != _heading(body):
        return "", {}
    layout, rows, *lines = body.decode().split("\n")
    return layout, {
        path: _Entry(stamp, digest, Facts(imports, details, *rest), imported)
        for (path, stamp, digest, imported, *rest), imports, details in zip(
            json.loads(rows), lines[::2], lines[1::2], strict=True
        )
    }


def _heading(body: bytes) -> bytes:
    """Returns the first line of the cached index: the format's version and a checksum of `body`."""
    return b"%b %d" % (_VERSION, zlib.crc32(body))

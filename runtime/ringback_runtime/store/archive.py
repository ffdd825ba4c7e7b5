"""Exports and imports all of a store's state as one zip, which suits either kind of store.

It holds `manifest.json`, each record as a line of `records.jsonl`, and attachments in `files/`.
"""

import dataclasses
import json
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, Annotated

from pydantic import BaseModel, Field

from ringback_runtime.errors import RingbackError
from ringback_runtime.store.files import LARGEST_FILE, Files, is_file_key
from ringback_runtime.store.format import FORMAT, require_known
from ringback_runtime.store.interface import (
    APPEND_ONLY,
    LARGEST_BODY,
    MOST_WRITES,
    Conflict,
    Store,
    Write,
    check_limits,
    in_batches,
)
from ringback_runtime.store.revocations import (
    LOCKS,
    Address,
    carried_back,
    changes_between,
    is_lockdown_in_force,
)

_MANIFEST, _RECORDS, _FOLDER = "manifest.json", "records.jsonl", "files/"
# These describe a host, and would be wrong on any other.
_NOT_MOVED = {
    *("alarm", "bot_health", "duty", "enrolment", "fleet", "job", "published", "stream"),
    *("invitations", "skills", "toolbox"),
}
# An import does not replace these. A host's webhooks were registered with its own bot records,
# and the audit trail can only be added to.
_KEPT_IF_PRESENT = {"bot_memory", APPEND_ONLY}
_OWNERS_WORK = {"access", "call", "task"}
# The audit trail late, so that an import that was cut short is not taken for this store's past.
# Timers last, so that none fires before what it is about is there.
_ORDER = {"tally": -1, APPEND_ONLY: 1, "timer": 2}
_CHARACTERS_AT_ONCE = 500_000  # DynamoDB takes 4 MB in a commit, and a character may be 4 bytes.
_LONGEST_LINE = 8 * LARGEST_BODY
_MOST_READINGS = 5
_PAUSE_SECONDS = (0, 0.1, 0.5, 2, 5, 15)

_Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$", max_length=300)]


class _Manifest(BaseModel):
    """The contents of an archive's `manifest.json`."""

    ringback_archive: Annotated[int, Field(strict=True, ge=0)]
    """The data format of the archive's records."""


class _Line(BaseModel):
    """One record, as a line of an archive's `records.jsonl`."""

    kind: Annotated[str, Field(pattern=r"^[a-z_]{1,40}$")]
    key: _Name
    body: str
    listings: dict[_Name, _Name]
    terms: Annotated[str, Field(max_length=LARGEST_BODY)] = ""


def write_archive(
    store: Store, files: Files, destination: IO[bytes], data_format: int = FORMAT
) -> Counter[str]:
    """Writes the records and attachments as a zip, and returns the count of each kind of record."""
    records = _snapshot(store)
    with zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, json.dumps({"ringback_archive": data_format}))
        with archive.open(_RECORDS, "w", force_zip64=True) as lines:
            for each in records:
                fields = {name: getattr(each, name) for name in _Line.model_fields}
                lines.write(f"{json.dumps(fields, sort_keys=True)}\n".encode())
        for key in files.stored():
            if (content := files.get(key)) is not None:
                archive.writestr(_FOLDER + key, content)
    return Counter(each.kind for each in records)


def read_archive(
    store: Store,
    files: Files,
    source: IO[bytes],
    *,
    replace: bool,
    back_up: Callable[[], None] = lambda: None,
) -> Counter[str]:
    """Makes the store hold what an archive does, and returns the count of each kind of record.

    Nothing is written until the whole archive has been checked. Without `replace`, a store that is
    in use is refused. With it, `back_up` is called before the first write to a store that holds
    anything. Whatever this store has revoked stays revoked.
    """
    try:
        with zipfile.ZipFile(source) as archive:
            records, keys = _checked(archive)
            present = {(each.kind, each.key): each for each in _portable(store)}
            if not replace and any(kind in _OWNERS_WORK for kind, _ in present):
                raise RingbackError("this store is in use; to overwrite it, give --replace")
            if replace and present:
                back_up()
            for key in keys:
                files.put(key, archive.read(_FOLDER + key))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError):
        raise RingbackError("that is not a whole archive from ringback export") from None
    records = _without_revoked(records, present)
    kept = {address for address in present if address[0] in _KEPT_IF_PRESENT}
    stale = present.keys() - kept - {(each.kind, each.key) for each in records}
    _force(store, [Write("delete", kind, key, None) for kind, key in sorted(stale)])
    fresh = (each for each in records if (each.kind, each.key) not in kept)
    _force(store, sorted(fresh, key=lambda each: _ORDER.get(each.kind, 0)))
    return Counter(each.kind for each in records)


def _without_revoked(records: list[Write], present: dict[Address, Write]) -> list[Write]:
    """Returns an archive's records, changed to refuse whatever the present ones refuse.

    What a store lacks counts as revoked only if the archive is of its own past, which the audit
    trail shows. Another store's archive takes on only this one's locks.
    """
    archived = {(each.kind, each.key): each for each in records}
    newest = max((address for address in archived if address[0] == APPEND_ONLY), default=None)
    is_in_use = any(kind in _OWNERS_WORK for kind, _ in present)
    if is_in_use and (newest is None or newest in present):
        changes = changes_between(archived, present.values())
    else:
        locks = (each for each in present.values() if each.kind in LOCKS)
        changes = [each for each in locks if each.kind != "lockdown" or is_lockdown_in_force(each)]
    for write in carried_back(changes, archived.get):
        archived[write.kind, write.key] = write
    return [each for each in archived.values() if each.action == "put"]


def _snapshot(store: Store) -> list[Write]:
    """Returns a consistent, sorted copy of the records to export.

    DynamoDB cannot be read at one moment, so the store is read until two readings agree.
    """
    last = None
    for _ in range(_MOST_READINGS):
        reading = sorted(_portable(store), key=lambda each: (each.kind, each.key))
        if store.is_read_at_once or reading == last:
            return reading
        last = reading
    raise RingbackError("the store keeps changing; try again when no call or task is under way")


def _portable(store: Store) -> Iterator[Write]:
    """Yields every record but those that describe this host, and would be wrong on another."""
    return (each for each in store.everything() if each.kind not in _NOT_MOVED)


def _checked(archive: zipfile.ZipFile) -> tuple[list[Write], list[str]]:
    """Validates a whole archive, and returns its records and the keys of its attachments."""
    with archive.open(_MANIFEST) as manifest:
        found = _Manifest.model_validate_json(manifest.read(1000)).ringback_archive
    require_known("that archive", found)
    entries = [each for each in archive.infolist() if each.filename.startswith(_FOLDER)]
    entries = [each for each in entries if not each.is_dir()]
    keys = [each.filename.removeprefix(_FOLDER) for each in entries]
    if not all(map(is_file_key, keys)) or any(each.file_size > LARGEST_FILE for each in entries):
        raise ValueError
    if archive.testzip():
        raise ValueError
    with archive.open(_RECORDS) as lines:
        return list(_records(iter(lambda: lines.readline(_LONGEST_LINE), b""))), keys


def _records(lines: Iterable[bytes]) -> Iterator[Write]:
    """Parses an archive's lines into writes. Raises on one that is invalid or repeated."""
    seen = set()
    for line in map(_Line.model_validate_json, lines):
        check_limits([write := Write("put", expected=None, **line.model_dump())])
        if line.kind in _NOT_MOVED or (line.kind, line.key) in seen:
            raise ValueError
        seen.add((line.kind, line.key))
        yield write


def _force(store: Store, writes: list[Write]) -> None:
    """Commits writes in batches, over whatever is stored, and retries a batch that conflicts."""
    for batch in _batches(writes):
        for pause in _PAUSE_SECONDS:
            time.sleep(pause)
            with suppress(Conflict):  # Which is also how DynamoDB throttles a commit.
                store.commit([_at_current_version(store, each) for each in batch])
                break
        else:
            raise RingbackError("the store is too busy; stop the workers, and give --replace")


def _batches(writes: list[Write]) -> Iterator[list[Write]]:
    """Yields the writes in order, as many at a time as one commit can take."""
    return in_batches(
        writes,
        lambda each: len(each.body) + len(each.terms),
        most=MOST_WRITES,
        heaviest=_CHARACTERS_AT_ONCE,
    )


def _at_current_version(store: Store, write: Write) -> Write:
    """Returns the write, changed to expect whatever version of its item is now stored."""
    item = store.get(write.kind, write.key)
    return dataclasses.replace(write, expected=item.version if item else None)

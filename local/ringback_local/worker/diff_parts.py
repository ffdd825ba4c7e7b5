"""Turns a task's changed files into the parts of its stored diff, within a limit on their size.

Every file is listed. Whatever is cut or withheld of one is said in its notes.
"""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from mmap import mmap
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

from ringback_local.changes.diff import patch
from ringback_local.changes.generated import generated_among, is_minified
from ringback_local.changes.listing import Compared, Listed, compared, is_submodule
from ringback_local.changes.task_changes import TaskChanges
from ringback_runtime.policy.places import has_credential_name
from ringback_runtime.store.files import has_picture_ending, picture_type
from ringback_runtime.store.interface import in_batches
from ringback_runtime.tasks.diffs import ChangedFile, Diff, DiffPart, Status, digest_of, keyed
from ringback_runtime.text.literal import encodable, visible
from ringback_runtime.text.redactor import REDACTED, WITHHELD
from ringback_runtime.text.wording import shortened

T = TypeVar("T")

MOST_FILES = 50_000
LARGEST_HUNKS = 330_000
"""The most that is stored of one file's lines, in bytes of JSON. It fits in one record."""
LARGEST_PICTURE = 1_500_000

_USUAL_PART = 60_000
_FILES_ON_A_PAGE = 100
_LONGEST_PATH = 1000
_LOOK_AHEAD = 20_000  # Half a secret would not be recognised, so more is redacted than is kept.
_LINK, _RUNNABLE = "120000", "100755"
_LATER_PATCH = re.compile(r"^diff --git .*(?:\n[^@\n].*)*\n?", re.M)
# Git quotes an earlier line after a hunk's numbers, and cuts it at 80 bytes, even in a secret.
_CUT_QUOTATION = re.compile(rb"^(@@ [-+\d, ]+ @@) [^\n]{70,}", re.M)


@dataclass(frozen=True)
class Room:
    """How many bytes of lines and pictures may be stored, and what is said of a file beyond it."""

    size: int
    excuse: str


class DiffParts:
    """Builds the parts of one task's diff."""

    def __init__(self, changes: TaskChanges, room: Room) -> None:
        self._changes, self._key, self._excuse = changes, changes.task.key, room.excuse
        self._left, self._redact = room.size, changes.installation.context().redact
        self._rest = f"For all of it, run: ringback task diff {changes.task.id}"
        self._hunks: dict[str, str] = {}
        self.parts: list[DiffPart] = []
        self.ran_out_of_room = False

    def build(self, found: Listed) -> Diff:
        """Fills `parts`, and returns the diff that names them. Generated files get room last."""
        generated = generated_among(self._changes.folder, found.files)
        with compared(self._changes.store, found.files) as (each_file, output):
            seen = {path for each in each_file for path in (each.old_path, each.path)}
            for path in sorted(
                found.files.keys() - seen
            ):  # One is a file where another has a folder.
                found.bare[path] = found.files[path]
                found.note(path, "It is not shown, as git could not compare it with the rest.")
            each_file += [Compared(path, path, *pair) for path, pair in found.bare.items()]
            each_file.sort(key=lambda each: (each.path in generated, each.path))
            files = []
            for each in each_file[:MOST_FILES]:
                file = self._listed(each, found)
                file.is_generated = each.path in generated
                if each.path not in found.bare:
                    self._fill(file, each, output)
                files.append(file)
        for group in _groups([each for each in files if each.id in self._hunks], self._weight):
            key = self._add(DiffPart(key="", hunks={e.id: self._hunks[e.id] for e in group}))
            for file in group:
                file.part = key
        pages = _groups(files, lambda file: len(file.model_dump_json()), _FILES_ON_A_PAGE)
        return Diff(
            key=self._key,
            run=self._changes.task.run,
            files=len(each_file),
            added=sum(each.counts[0] for each in each_file if each.counts),
            removed=sum(each.counts[1] for each in each_file if each.counts),
            notes=[f"Only the first {MOST_FILES:,} files are listed. {self._rest}"]
            if each_file[MOST_FILES:]
            else [],
            pages=[self._add(DiffPart(key="", files=page)) for page in pages],
        )

    def _listed(self, each: Compared, found: Listed) -> ChangedFile:
        """Returns a file's place in the list, as yet without its lines or pictures."""
        file = ChangedFile(
            id=digest_of(each.path),
            path=self._name(each.path),
            old_path=self._name(each.old_path) if each.old_path != each.path else "",
            status=_status(each),
            notes=list(found.notes.get(each.path, ())),
        )
        file.added, file.removed = each.counts or (None, None)
        old, new = ((entry or "")[:6] for entry in (each.old, each.new))
        if is_submodule((each.old, each.new)):
            file.form = "submodule"
        elif _LINK in (old, new):
            file.form = "link"
            if old and new and old != new:
                file.notes.append("A link became a file." if old == _LINK else "It became a link.")
        elif each.path not in found.bare:
            file.form = "text" if each.counts else "binary"
            if new and (old == _RUNNABLE) != (new == _RUNNABLE):
                file.notes.append(f"It is {'now' if new == _RUNNABLE else 'no longer'} executable.")
        return file

    def _name(self, path: str) -> str:
        """Returns a path as the owner would name it, redacted and on one line."""
        name = self._changes.named([path])[0] + ("/" if path.endswith("/") else "")
        shown = visible(self._redact(encodable(name))).replace("\n", "<U+000A>")
        return shortened(shown, _LONGEST_PATH)

    def _fill(self, file: ChangedFile, each: Compared, output: mmap | bytes) -> None:
        """Gives a file its lines or pictures, or a note on why it has none."""
        if each.counts == (0, 0):
            return
        is_envrc = Path(each.path).name.casefold() == ".envrc"
        if not is_envrc and any(has_credential_name(Path(p)) for p in (each.old_path, each.path)):
            file.notes.append("It is not shown, as it is named like a credential.")
        elif not each.counts:
            if has_picture_ending(each.path) and self._has_room(file):
                self._add_pictures(file, each)
        else:
            start, end = each.patch
            if is_envrc:
                file.notes.append("Its values are hidden, as they may be credentials.")
                output = patch(self._changes.store, {each.path: (each.old, each.new)}).encode()
                start, end = 0, len(output)
            start = output.find(b"\n@@ ", start, end) + 1
            if start and self._has_room(file, min(end - start, LARGEST_HUNKS)):
                most = start + LARGEST_HUNKS + _LOOK_AHEAD
                self._add_hunks(file, output[start : min(end, most)], is_whole=end <= most)

    def _has_room(self, file: ChangedFile, size: int = 1) -> bool:
        """Returns whether this much more can be stored. If not, the file's notes say so."""
        if size > self._left:
            self.ran_out_of_room = True
            file.notes.append(f"{self._excuse} {self._rest}")
        return size <= self._left

    def _add_hunks(self, file: ChangedFile, hunks: bytes, *, is_whole: bool) -> None:
        """Redacts a file's hunks, cuts them to size, and keeps them for a part."""
        plain = _CUT_QUOTATION.sub(rb"\1", hunks).decode(errors="backslashreplace")
        plain = _LATER_PATCH.sub("", plain)
        text = self._redact(plain)
        if text == WITHHELD:
            file.notes.append("It is not shown, as it could not be searched for secrets.")
            return
        if text.count(REDACTED) > plain.count(REDACTED):
            file.notes.append(f"What looks like a secret is shown as {REDACTED}.")
        kept = _cut(text if is_whole else text[:-_LOOK_AHEAD], LARGEST_HUNKS)
        if kept != text:
            file.notes.append(f"Only its start is shown, as it is so long. {self._rest}")
        self._hunks[file.id], file.version = kept, digest_of(kept)
        self._left -= len(kept)
        file.is_generated |= is_minified(file.path, kept)

    def _add_pictures(self, file: ChangedFile, each: Compared) -> None:
        """Stores both versions of a picture, if they are pictures and there is room."""
        git, blobs = self._changes.store.git, [e[7:] for e in (each.old, each.new) if e]
        asked = "".join(f"{blob}\n" for blob in blobs)
        sizes = list(map(int, git("cat-file", "--batch-check=%(objectsize)", given=asked).split()))
        if max(sizes) > LARGEST_PICTURE:
            file.notes.append(f"It is not shown, as it is over {LARGEST_PICTURE / 1e6} MB.")
            return
        if not self._has_room(file, size := sum(sizes) * 4 // 3):
            return
        self._left -= size
        versions = [self._content(entry) if entry else b"" for entry in (each.old, each.new)]
        if not all(map(picture_type, filter(None, versions))):
            return
        if any(self._redact.holds_credential(content.decode("latin-1")) for content in versions):
            file.notes.append("It is not shown, as it holds what looks like a secret.")
            return
        file.form, file.version = "picture", digest_of(asked)
        file.before, file.after = map(self._add_slices, versions)
        if file.before == file.after:  # It was only renamed.
            file.before = []

    def _content(self, entry: str) -> bytes:
        with TemporaryFile() as content:
            self._changes.store.git.output("cat-file", "blob", entry[7:], into=content)
            content.seek(0)
            return content.read()

    def _add_slices(self, picture: bytes) -> list[str]:
        """Adds a picture as parts, and returns their keys."""
        text = base64.b64encode(picture).decode()
        slices = (text[at : at + LARGEST_HUNKS] for at in range(0, len(text), LARGEST_HUNKS))
        return [self._add(DiffPart(key="", base64=each)) for each in slices]

    def _add(self, part: DiffPart) -> str:
        self.parts.append(keyed(self._key, part))
        return part.key

    def _weight(self, file: ChangedFile) -> int:
        return len(file.id) + _size(self._hunks[file.id])


def _status(each: Compared) -> Status:
    """Returns what happened to a file."""
    if not (each.old and each.new):
        return "removed" if each.old else "added"
    if each.old_path != each.path:
        return "renamed"
    return "mode" if each.old[7:] == each.new[7:] else "edited"


def _size(text: str) -> int:
    """Returns the bytes that a text takes in a record."""
    return len(json.dumps(text, ensure_ascii=False).encode())


def _cut(text: str, most: int) -> str:
    """Returns as much of a text as takes `most` bytes in a record."""
    while (size := _size(text)) > most:
        text = text[: len(text) * most // size - 1]
    return text


def _groups(items: Iterable[T], weigh: Callable[[T], int], most: int = 1000) -> Iterator[list[T]]:
    """Yields the items in order, in groups that each suit one part. A heavy item goes alone."""
    return in_batches(items, weigh, most=most, heaviest=_USUAL_PART)

"""Keeps a project's memory: one file for each decision, constraint, lesson or known mistake.

An entry counts only once the owner has accepted it. One that is superseded stays, as history.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.knowledge.pages import Page, Skipped, pages_in, revise, unused_path
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.workspace import KINDS, LONGEST_ENTRY, kind_named
from ringback_runtime.policy.places import WORKSPACE
from ringback_runtime.text.terms import terms_in

FOLDER = f"{WORKSPACE}/memory"

_STATUSES = ("draft", "accepted", "superseded")
_ALIKE = 0.6


@dataclass
class Entry:
    """One entry in a project's memory: its Markdown page, its kind and its status."""

    page: Page
    kind: str
    status: str

    @property
    def name(self) -> str:
        return self.page.name

    @property
    def text(self) -> str:
        return self.page.body

    @cached_property
    def terms(self) -> set[str]:
        """Returns the search terms in the entry's text."""
        return set(terms_in(self.text))

    @property
    def label(self) -> str:
        """Returns the entry's name, followed by its kind, its status and what it supersedes."""
        replaced = self.page.field("supersedes")
        suffix = f", supersedes {replaced}" if replaced else ""
        return f"{self.name} ({self.kind}, {self.status}{suffix})"

    def as_json(self) -> dict[str, str | None]:
        more = ("date", "source", "supersedes", "superseded_by")
        known = {"name": self.name, "kind": self.kind, "status": self.status, "text": self.text}
        return {**known, **{each: self.page.field(each) or None for each in more}}


@dataclass(frozen=True)
class Added:
    """The outcome of `Memory.add`: the entry, whether it is new, and the names of similar ones."""

    entry: Entry
    is_new: bool
    resembles: list[str]


class Memory:
    """A workspace's memory entries, with the ways to search, add, accept and reject them."""

    def __init__(self, workspace: Workspace) -> None:
        workspace.require("memory")
        self._workspace = workspace
        self._load()

    def with_status(self, *statuses: str) -> list[Entry]:
        return [each for each in self.entries.values() if each.status in statuses]

    def search(self, query: str, among: Iterable[Entry]) -> list[Entry]:
        """Returns the entries in `among` that share terms with `query`, the best match first.

        A rare word counts for more, and a long entry for less.
        """
        entries, wanted = list(among), set(terms_in(query))
        having = Counter(term for each in entries for term in each.terms & wanted)

        def score(entry: Entry) -> float:
            rarity = (math.log(1 + len(entries) / having[t]) for t in sorted(entry.terms & wanted))
            return sum(rarity) / math.log(8 + len(entry.terms))

        return sorted(filter(score, entries), key=score, reverse=True)

    def resembling(self, entry: Entry) -> list[str]:
        """Returns the names of the other draft and accepted entries with much the same words."""
        live = (each for each in self.with_status("draft", "accepted") if each is not entry)
        return [each.name for each in live if likeness(each.terms, entry.terms) >= _ALIKE]

    def add(
        self, kind: str, text: str, *, source: str, supersedes: str = "", accepted: bool = False
    ) -> Added:
        """Saves an entry, as a draft unless `accepted`, or reuses one that has the same words.

        Only the same words count as a repeat, because one word can reverse a sentence.
        """
        kind, text = kind_named(kind), text.replace("\r\n", "\n").strip()
        if not 0 < len(text) <= LONGEST_ENTRY:
            raise RingbackError(f"an entry has from 1 to {LONGEST_ENTRY:,} characters")
        self._workspace.require_clean(text, "that")
        with self._workspace.locked():
            self._load()
            live = self.with_status("draft", "accepted")
            duplicate = next((each for each in live if _wording(each.text) == _wording(text)), None)
            old = self._replaceable(supersedes, duplicate) if supersedes else None
            entry = duplicate or self._new(text, source)
            if accepted or entry.status == "draft":
                self._set_kind(entry, kind, old)
            elif old or kind != entry.kind:
                raise RingbackError(f"{entry.name} already says that; only the owner can change it")
            if accepted:
                self._accept(entry)
        resembles = [name for name in self.resembling(entry) if not old or name != old.name]
        return Added(entry, duplicate is None, resembles)

    def accept(self, name: str) -> Entry:
        """Accepts an entry, and marks any entry that it replaces as superseded."""
        with self._workspace.locked():
            self._load()
            if (entry := self.named(name)).status == "superseded":
                raise RingbackError(f"{entry.name} is superseded; remember it afresh instead")
            self._accept(entry)
        return entry

    def reject(self, name: str) -> None:
        """Deletes a draft entry. It refuses any other."""
        if (entry := self.named(name)).status != "draft":
            raise RingbackError(f"{entry.name} is not a draft; supersede it instead")
        self._workspace.place(entry.page.path).unlink()

    def named(self, name: str) -> Entry:
        """Returns the entry called `name`, or raises if there is none."""
        if (entry := self.entries.get(name.strip().removesuffix(".md"))) is None:
            raise RingbackError(f"there is no entry {name}; see: ringback workspace.memory")
        return entry

    def _new(self, text: str, source: str) -> Entry:
        """Adds a draft entry with an unused name to `entries`, without writing its file yet."""
        today = datetime.now().astimezone().date().isoformat()
        front = {"kind": "", "status": "draft", "date": today, "source": source}
        page = Page(unused_path(self._workspace, FOLDER, text), text, front)
        return self.entries.setdefault(page.name, Entry(page, "", "draft"))

    def _set_kind(self, entry: Entry, kind: str, old: Entry | None) -> None:
        """Sets an entry's kind and the entry that it supersedes, and writes its file.

        These replace whatever an earlier draft of the same words asked for.
        """
        if entry.status == "draft":
            entry.page.front.pop("supersedes", None)
        revise(self._workspace, entry.page, kind=kind, **({"supersedes": old.name} if old else {}))
        entry.kind = kind

    def _accept(self, entry: Entry) -> None:
        """Saves an entry as accepted, and the one that it replaces as superseded."""
        old = self.entries.get(entry.page.field("supersedes"))
        if old and entry.status == "draft":
            self._replaceable(old.name, entry)
        revise(self._workspace, entry.page, status="accepted")
        entry.status = "accepted"
        if old:
            # Not scanned again: an entry that the scan objects to must be able to be retired.
            old.page.front |= {"status": "superseded", "superseded_by": entry.name}
            self._workspace.write(old.page.path, old.page.as_text(), is_new_text=False)
            old.status = "superseded"

    def _replaceable(self, name: str, by: Entry | None) -> Entry:
        """Returns the entry called `name`, or raises if the entry `by` may not supersede it."""
        if (old := self.named(name)) is by:
            raise RingbackError(f"those are already the words of {old.name}")
        if old.status != "accepted":
            raise RingbackError(f"{old.name} is {old.status}, so it cannot be superseded")
        return old

    def _load(self) -> None:
        """Reads every entry from disk, noting in `skipped` why any file cannot be used."""
        self.entries: dict[str, Entry] = {}
        self.skipped: Skipped = {}
        for page in pages_in(self._workspace, FOLDER, "*.md", self.skipped):
            status = page.field("status").lower() or "draft"
            try:
                entry = Entry(page, kind_named(page.field("kind")), status)
            except RingbackError:
                self.skipped[page.path] = f"needs a kind in its front matter: {', '.join(KINDS)}"
                continue
            if status in _STATUSES:
                self.entries[page.name] = entry
            else:
                self.skipped[page.path] = f"needs a status that is one of: {', '.join(_STATUSES)}"
        for entry in self.with_status("accepted"):  # In case the second of two writes was lost.
            if old := self.entries.get(entry.page.field("supersedes")):
                old.status = "superseded"


def likeness(one: set[str], other: set[str]) -> float:
    """Returns how much two sets of terms overlap, from 0 to 1 (their Jaccard index)."""
    return len(one & other) / max(len(one | other), 1)


def _wording(text: str) -> list[str]:
    """Returns a text's words without case, end punctuation or articles, to detect repeats."""
    words = (word.rstrip(".,;:!") for word in text.casefold().replace("\u2019", "'").split())
    return [word for word in words if not re.fullmatch("a|an|the|", word)]

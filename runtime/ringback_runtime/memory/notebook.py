"""Stores the memory and the project briefs: pages of Markdown, each with its earlier versions.

The pages are one record, so that briefing a model costs one read. Every change is made to the page
as it stands in that commit, so no change undoes another.
"""

from collections.abc import Collection, Iterable
from typing import Literal

from pydantic import BaseModel

from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction

MEMORY = ""
"""The name of the page about the owner. A project's brief is named after the project."""
LONGEST_MEMORY, LONGEST_BRIEF = 8000, 2000

Author = Literal["owner", "model"]

_KEY = "all"
_VERSIONS_KEPT = 200
_LARGEST_NOTEBOOK = 300_000


class Page(BaseModel):
    """One version of the text of the memory, or of a project's brief."""

    text: Prose = ""
    learned: list[Prose] = []
    """The lines that a model wrote, oldest first. A model may change no other lines."""
    version: int = 0


class Notebook(Record):
    """The current pages, by name: the memory, and each project's brief."""

    kind = "notebook"

    key: str = _KEY
    pages: dict[str, Page] = {}

    def page(self, name: str) -> Page:
        """Returns the named page, or an empty one if there is none."""
        return self.pages.get(name, Page())

    def text_of(self, name: str) -> str:
        return self.page(name).text


class Version(Record):
    """A saved version of a page, with who wrote it and when."""

    kind = "page_version"

    name: str
    page: Page
    by: Author
    at: float

    def listings(self) -> dict[str, float]:
        return {listing_of(self.name): self.page.version, "all": self.at}


def listing_of(name: str) -> str:
    """Returns the name of the store's listing that holds one page's versions."""
    return f"of:{name}"


def notebook_of(tx: Transaction) -> Notebook:
    """Returns the stored notebook, or an empty one."""
    return tx.get(Notebook, _KEY) or Notebook()


def save_edit(tx: Transaction, name: str, text: str, *, begun_from: str) -> None:
    """Saves the owner's edit of a page, whose text was `begun_from` when the editing began.

    Lines that others added in the meantime are kept, and lines that they removed stay removed.
    """
    page = notebook_of(tx).page(name)
    before, now, edited = (each.splitlines() for each in (begun_from, page.text, text))
    gone = set(filter(str.strip, before)) - set(now)
    added = (line for line in now if line not in before)
    lines = _with_new_lines([line for line in edited if line not in gone], added)
    _save(tx, name, lines, page.learned, "owner")


def append(tx: Transaction, name: str, text: str) -> None:
    """Adds the owner's text to the end of a page, unless the page already has all of its lines."""
    page = notebook_of(tx).page(name)
    lines, new = page.text.splitlines(), text.strip().splitlines()
    if not set(filter(str.strip, new)) <= set(lines):
        _save(tx, name, [*lines, "", *new], page.learned, "owner")


def learn(tx: Transaction, *, add: Iterable[str], remove: Collection[str]) -> None:
    """Applies a model's update to the memory. It can remove only lines that a model wrote."""
    page = notebook_of(tx).page(MEMORY)
    kept = [
        line for line in page.text.splitlines() if not (line in remove and line in page.learned)
    ]
    lines = _with_new_lines(kept, add)
    learned = [*(line for line in page.learned if line in kept), *lines[len(kept) :]]
    _save(tx, MEMORY, lines, learned, "model")


def restore(tx: Transaction, name: str, version: int) -> None:
    """Brings back an earlier version of a page as a new version, so that this too can be undone."""
    page = version_of(tx, name, version).page
    _save(tx, name, page.text.splitlines(), page.learned, "owner")


def version_of(tx: Transaction, name: str, version: int) -> Version:
    """Returns one saved version of a page, or raises if there is no such version."""
    if (found := tx.get(Version, _version_key(name, version))) is None:
        raise RingbackError(f"there is no version {version}; see: ringback memory.history")
    return found


def _with_new_lines(lines: list[str], more: Iterable[str]) -> list[str]:
    """Returns `lines`, followed by each line of `more` that is neither blank nor a repeat."""
    return [*lines, *(line for line in dict.fromkeys(more) if line.strip() and line not in lines)]


def _save(tx: Transaction, name: str, lines: list[str], learned: list[str], by: Author) -> None:
    """Saves the lines as the page's next version if they differ, or raises if they are too long.

    To make room, the oldest lines that a model wrote are dropped first.
    """
    learned = [line for line in learned if line in lines]
    while learned and len("\n".join(lines)) > LONGEST_MEMORY:
        lines.remove(learned.pop(0))
    notebook, text = notebook_of(tx), "\n".join(lines).strip("\n")
    if text == notebook.text_of(name):
        return
    what, limit = ("a brief", LONGEST_BRIEF) if name else ("the memory", LONGEST_MEMORY)
    if len(text) > limit:
        raise RingbackError(f"{what} holds {limit:,} characters, and that is {len(text):,}")
    version = notebook.page(name).version + 1
    page = Page(text=text, learned=learned, version=version)
    notebook.pages[name] = page
    if len(notebook.model_dump_json().encode()) > _LARGEST_NOTEBOOK:
        raise RingbackError("the briefs are too long together; shorten some")
    tx.put(notebook)
    tx.put(Version(key=_version_key(name, version), name=name, page=page, by=by, at=tx.now))
    tx.delete(Version, _version_key(name, version - _VERSIONS_KEPT))


def _version_key(name: str, version: int) -> str:
    return f"{name}@{version}"

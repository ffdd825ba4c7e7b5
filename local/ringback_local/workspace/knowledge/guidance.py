"""Checks a project's rules and skills against its memory, and copies them to where agents look."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.knowledge.memory import Entry, Memory, likeness
from ringback_local.workspace.knowledge.pages import Page, Skipped, pages_in
from ringback_local.workspace.knowledge.wiki import inline_tokens, names_in
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE
from ringback_runtime.text.terms import terms_in

_SKILL_FOLDERS = (".claude/skills", ".agents/skills")
_RULE_FOLDER = ".claude/rules"  # Codex has none, and is sent to the rules by AGENTS.md.
_MARK = "<!-- A copy, made by ringback workspace.export."
_NEGATION = re.compile(r"\b(?:never|not|no|avoid|cannot|\w+n['\u2019]t)\b", re.IGNORECASE)
_INSISTENCE = re.compile(r"\b(?:always|must|should|please)\b", re.IGNORECASE)
_SAME_POINT = 0.7


class Guidance:
    """A workspace's rules and skills, apart from drafts."""

    def __init__(self, workspace: Workspace) -> None:
        workspace.require("skills")
        self._workspace = workspace
        self.skipped: Skipped = {}
        self.rules = self._in_force("rules", "*.md")
        self.skills = self._in_force("skills", "*/SKILL.md")

    def problems(self, memory: Memory | None) -> Iterator[str]:
        """Yields each fault in a skill's front matter, and each conflict with the memory."""
        for skill in self.skills:
            if not skill.field("description"):
                yield f"{skill.path} needs a description in its front matter"
            if skill.field("name") != (name := PurePosixPath(skill.path).parent.name):
                yield f"{skill.path} needs `name: {name}` in its front matter"
        if memory:
            for page in (*self.rules, *self.skills):
                yield from (f"{page.path} {each}" for each in _conflicts(memory, page))

    def export(self) -> list[str]:
        """Copies the rules and skills to the agents' folders, and returns the paths that changed.

        Copies whose original has gone are deleted. A file that is not one of the copies is never
        touched.
        """
        workspace, copies = self._workspace, self._copies()
        memory = Memory(workspace) if workspace.has("memory") else None
        if problem := next(self.problems(memory), None) or next(iter(self.skipped), None):
            cause = f"{problem} {self.skipped.get(problem, '')}".strip()
            raise RingbackError(f"nothing was exported, because {cause}")
        for path, text in copies.items():
            if (there := workspace.text(path)) is not None and _MARK not in there:
                raise RingbackError(f"nothing was exported, because {path} is yours; rename one")
            workspace.require_clean(text, path)
        changed = [path for path, text in copies.items() if workspace.write(path, text)]
        gone = self._orphaned(copies)
        for path in gone:
            workspace.place(path).unlink(missing_ok=True)
            with suppress(OSError):
                workspace.place(path).parent.rmdir()
        return changed + gone

    def _in_force(self, folder: str, pattern: str) -> list[Page]:
        """Loads the matching pages in a folder of the workspace, leaving out drafts."""
        pages = pages_in(self._workspace, f"{WORKSPACE}/{folder}", pattern, self.skipped)
        return [page for page in pages if page.field("status").lower() != "draft"]

    def _copies(self) -> dict[str, str]:
        """Returns the text of each copy that `export` should write, by its path."""
        copies = {f"{_RULE_FOLDER}/{rule.name}.md": self._copy(rule, "") for rule in self.rules}
        for skill in self.skills:
            own = PurePosixPath(skill.path).parent
            text = self._copy(skill, f"Any files that this skill names are in `{own}/`.\n\n")
            copies |= {f"{folder}/{own.name}/SKILL.md": text for folder in _SKILL_FOLDERS}
        return copies

    def _copy(self, page: Page, note: str) -> str:
        """Returns a page's text for export, followed by `note` and a marker that it is a copy.

        It starts from the file's own text, so that the front matter stays exactly as it was typed.
        """
        text = self._workspace.text(page.path) or ""
        return f"{text.strip()}\n\n{note}{_MARK} Edit {page.path} instead. -->\n"

    def _orphaned(self, copies: dict[str, str]) -> list[str]:
        """Returns the paths of copies exported earlier that are not among `copies` any more."""
        workspace, orphaned = self._workspace, []
        wanted = set(map(workspace.place, copies))
        for folder, pattern in (
            (_RULE_FOLDER, "*.md"),
            *((f, "*/SKILL.md") for f in _SKILL_FOLDERS),
        ):
            for path in workspace.listed(folder, pattern):
                with suppress(RingbackError):  # The owner's own may be links, or anything else.
                    if workspace.place(path) not in wanted and _MARK in (
                        workspace.text(path) or ""
                    ):
                        orphaned.append(path)
        return orphaned


def _conflicts(memory: Memory, page: Page) -> Iterator[str]:
    """Yields each place where a page cites an unaccepted entry or conflicts with the memory.

    It only compares words, so what it finds is a sentence that was copied and then went stale.
    """
    for name in names_in(inline_tokens(page.body)):
        if (entry := memory.entries.get(name)) and entry.status != "accepted":
            yield f"cites {name}, which is {'a draft' if entry.status == 'draft' else entry.status}"
    accepted, superseded = memory.with_status("accepted"), memory.with_status("superseded")
    for sentence in _sentences(page.body):
        agreed = max((_agreement(sentence, each) for each in accepted), default=0)
        for entry in accepted:
            # A known mistake may be told either way round.
            opposed = _agreement(sentence, entry, is_opposite=True)
            if entry.kind != "mistake" and opposed >= _SAME_POINT and opposed > agreed:
                yield f"seems to contradict {entry.name}"
        for entry in superseded:
            if (repeated := _agreement(sentence, entry)) >= _SAME_POINT and repeated > agreed:
                yield f"repeats {entry.name}, which is superseded"


def _agreement(sentence: str, entry: Entry, *, is_opposite: bool = False) -> float:
    """Scores from 0 to 1 how closely `sentence` repeats a sentence of a memory entry.

    With `is_opposite`, it scores how closely it says the opposite of one.
    """
    is_negative, point = _point(sentence)
    points = (_point(each) for each in _sentences(entry.text))
    facing = (terms for negative, terms in points if (negative != is_negative) == is_opposite)
    return max((likeness(point, terms) for terms in facing), default=0)


@lru_cache(maxsize=10_000)
def _point(sentence: str) -> tuple[bool, set[str]]:
    """Returns whether a sentence is negated, and its terms without words like "not" and "must"."""
    bare, negations = _NEGATION.subn("", sentence)
    return bool(negations), set(terms_in(_INSISTENCE.sub("", bare)))


def _sentences(text: str) -> list[str]:
    """Splits Markdown into sentences and list items, dropping `[[name]]` links."""
    return re.split(
        r"[.!?;](?:\s+|$)|\n\s*\n|\n\s*(?:[-*#]+|\d+\.)\s", re.sub(r"\[\[.*?\]\]", "", text)
    )

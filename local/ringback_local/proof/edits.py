"""Tells which tests a task added, deleted, skipped, loosened or changed, from their source.

It runs as a program of its own, so that a file which hangs or crashes the parser affects nothing
else. It reads a JSON list of `[path, old, new, is_test_file]`, and prints a `FileEdits` for each.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from hashlib import sha256

from ringback_local.proof.languages import Change, Edit, FileEdits, language_of
from ringback_local.proof.outlines import Outline, Piece

_SKIPS = {
    "python": r"(?:mark \.|pytest \.|unittest \.|self \.|@|raise) "
    r"(?:skip\w*|SkipTest|xfail|expectedFailure|importorskip)\b",
    "javascript": r"\b(?:it|test|describe|suite|t|this|ctx) \. (?:skip\w*|todo|fail\w+)\b"
    r"|\bx(?:it|test|describe)\b|\b(?:skip|todo) : (?:true|')",
    "go": r"\. Skip(?:f|Now)?\b",
    "rust": r"# \[ (?:ignore|should_panic)\b",
}
_EXACT = re.compile(
    r"\b(?!\w*(?:Almost|Greater|Less|[nN]ot))\w*[eE]quals?\b"
    r"|\b(?:is|toBe|assert_eq|assertIs|assertIsNone)\b|==|!="
)
_WAYS_OUT = ("or", "approx", "toBeCloseTo")
"""What makes an assertion hold more often."""
_RUN_FIRST = {"TestMain", "init", "pytestmark", "autouse", "setUpModule", "load_tests"}
_STANDS_IN = re.compile(
    r"^(?:(?:\w+\.)+\w+(?:\[.*\])? *=[^=]|setattr\(|(?:\w+\.)*patch\b|(?:jest|vi)\.\w*[mM]ock\().*",
    re.M,
)
"""Matches a line that replaces some code as its file loads."""
_ONLY = re.compile(r"\b(?:it|test|specify|describe|suite|context) \. only\b|^f(?:it|describe)\b")


def edits_in(files: Sequence[tuple[str, str, str, bool]]) -> list[FileEdits]:
    """Compares the versions of each file. A test that was only renamed or moved is `moved`."""
    outlines = [
        (path, Outline(path, old, is_test_file=whole), Outline(path, new, is_test_file=whole))
        for path, old, new, whole in files
    ]
    gone = Counter(b for _, old, new in outlines for b in _bodies_only_in(old, new).values())
    come = Counter(b for _, old, new in outlines for b in _bodies_only_in(new, old).values())
    moved = {"deleted": gone & come, "added": gone & come}
    found = []
    for (path, old, new), (_, before, after, _) in zip(outlines, files, strict=True):
        edits = [
            _edit(name, old, new, _SKIPS[language_of(path)])
            for name in old.tests
            if name in new.tests
        ]
        change: Change
        for change, sides in (("deleted", (old, new)), ("added", (new, old))):
            for name, body in _bodies_only_in(*sides).items():
                is_moved = moved[change][body] > 0
                digest = sha256(body.encode()).hexdigest() if is_moved else ""
                edits.append(Edit(name, "moved" if is_moved else change, body=digest))
                moved[change][body] -= 1
        for name in _left_out(old, new):
            next(each for each in edits if each.name == name).is_left_out = True
        stands_in = bool(set(_STANDS_IN.findall(after)) - set(_STANDS_IN.findall(before)))
        is_replaced = (stands_in and old.has_tests) or any(
            new.origin_of(name) not in (None, old.origin_of(name)) for name in old.imports
        )
        found.append(
            FileEdits(
                edits,
                has_tests=(old.has_tests, new.has_tests),
                names=(list(old.tests), list(new.tests)),
                has_lost=is_replaced or not _is_within(old.rest, new.rest),
                has_gained=not _is_within(new.rest, old.rest),
                runs_first=stands_in or bool(_RUN_FIRST & (set(new.rest) - set(old.rest))),
                inline=(old.inline, new.inline),
            )
        )
    return found


def _bodies_only_in(one: Outline, other: Outline) -> dict[str, str]:
    """Returns the source of each test that the other version lacks, by its name."""
    return {name: " ".join(t.tokens) for name, t in one.tests.items() if name not in other.tests}


def _left_out(old: Outline, new: Outline) -> list[str]:
    """Returns the earlier tests that a new `only` on others, or a new mark on the file, skips."""

    def not_run(file: Outline) -> set[str]:
        if re.search(_SKIPS["python"], " ".join(file.helper("pytestmark").tokens)):
            return set(file.tests)
        chosen = {name for name, test in file.tests.items() if _ONLY.search(" ".join(test.tokens))}
        return file.tests.keys() - chosen if chosen else set()

    return sorted((not_run(new) - not_run(old)).intersection(old.tests))


def _edit(name: str, old: Outline, new: Outline, skips: str) -> Edit:
    """Tells how a test that is in both versions was changed, itself or through its helpers."""
    was, now = old.tests[name], new.tests[name]
    change = _change(old.with_helpers(name), new.with_helpers(name), skips)
    return Edit(name, change, was == now, len(now.assertions) > len(was.assertions))


def _change(old: Piece, new: Piece, skips: str) -> Change:
    """Tells how a test was changed. Whatever is not clearly stricter or looser is `changed`."""

    def gains(pattern: str | re.Pattern[str], before: list[str], after: list[str]) -> int:
        return len(re.findall(pattern, " ".join(after))) - len(
            re.findall(pattern, " ".join(before))
        )

    if old == new:
        return "untouched"
    if gains(skips, old.tokens, new.tokens) > 0:
        return "skipped"
    was, now = (Counter(zip(each.assertions, each.escapes, strict=True)) for each in (old, new))
    lost = was - now
    if Counter(old.assertions) - Counter(new.assertions) and (
        len(new.assertions) < len(old.assertions)
        or gains(_EXACT, old.assertions, new.assertions) < 0
        or gains(rf"\b(?:{'|'.join(_WAYS_OUT)})\b", old.assertions, new.assertions) > 0
    ):
        return "loosened"
    may_escape = gains(r"\b(?:return|try|if|suppress)\b", old.tokens, new.tokens) > 0
    is_stricter = len(new.assertions) > len(old.assertions) or not may_escape
    return (
        "extended" if not lost and is_stricter and _is_within(old.tokens, new.tokens) else "changed"
    )


def _is_within(part: list[str], whole: list[str]) -> bool:
    """Returns whether `whole` is `part` with nothing but insertions."""
    left = iter(whole)
    return all(each in left for each in part)


if __name__ == "__main__":
    json.dump([asdict(each) for each in edits_in(json.load(sys.stdin))], sys.stdout)

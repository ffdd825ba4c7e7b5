"""Finds the project or agent that a name means, however speech or a phone has spelt it.

A name is right if only its spelling differs: "web app", "billing version one", "flucks" for flux.
One that is merely close, such as "billing v2" for billing-v1, is never taken without asking.
"""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from ringback_runtime.errors import RingbackError
from ringback_runtime.text.digits import find_runs

WORD = re.compile(r"[^\W_]+")

_CLOSE = 0.88
_SHORTEST_CLOSE = 4
_SPOKEN = {"version": "v", "vee": "v", "o": "o"} | dict.fromkeys(
    ("dash", "hyphen", "underscore", "dot", "point"), ""
)


def match_project(heard: str | None, names: Collection[str]) -> str:
    """Returns the project that `heard` names, or the only one if none was named.

    It raises an error that lists the choices, rather than guess.
    """
    if not names:
        raise RingbackError("there are no projects; add one with: ringback project.add PATH")
    if not heard:
        if len(names) == 1:
            return next(iter(names))
        raise RingbackError(f"say which project: {', '.join(names)}")
    return _match(heard, names, "a project")


def match_agent(heard: str, names: Collection[str]) -> str:
    """Returns the agent that `heard` names, or raises if that is unclear."""
    return _match("claude" if letters_of(heard) == "claudecode" else heard, names, "an agent")


def unclear(heard: str, choices: Collection[str], kind: str = "a project") -> RingbackError:
    """Returns the error that asks which name was meant."""
    return RingbackError(f"{heard} is not clearly {kind}; say which: {', '.join(choices)}")


def spelt_as(heard: str, names: Collection[str]) -> list[str]:
    """Returns the names that differ from `heard` only in case, punctuation or spoken numbers."""
    if heard in names:
        return [heard]
    same = [name for name in names if name.casefold() == heard.casefold()]
    wanted = spellings(heard)
    return same or [name for name in names if wanted & spellings(name)]


def spellings(name: str) -> set[str]:
    """Returns a name's letters and digits, both as they are and with spoken signs as symbols."""
    return {letters_of(name), _in_symbols(name)} - {""}


def as_symbol(word: str) -> str:
    """Returns a word in lower case, or what it stands for in a name, as "2" for "two"."""
    word = letters_of(word)
    if word in _SPOKEN:
        return _SPOKEN[word]
    runs = find_runs(word)
    return runs[0].digits if runs and runs[0].end - runs[0].start == len(word) else word


def sounds_like(heard: str, name: str) -> bool:
    """Returns whether two names would be said alike."""
    return _sound(heard) == _sound(name) is not None


def is_close(heard: str, name: str) -> bool:
    """Returns whether `heard` may be a slip for `name`, a part of it, or another version of it."""
    ours, theirs = _in_symbols(heard), _in_symbols(name)
    if _stem(ours) == _stem(theirs) != "":
        return True
    if min(len(ours), len(theirs)) < _SHORTEST_CLOSE:
        return False
    if ours in map(letters_of, WORD.findall(name)):
        return True
    if ours[0] != theirs[0] or abs(len(ours) - len(theirs)) > 2:
        return False
    import jellyfish  # Imported late, to keep cold starts short.

    return jellyfish.jaro_winkler_similarity(ours, theirs) >= _CLOSE


def is_other_version(heard: str, name: str) -> bool:
    """Returns whether `heard` is `name` with another number, as "billing v2" is billing-v1."""
    ours, theirs = _in_symbols(heard), _in_symbols(name)
    return _stem(ours) == _stem(theirs) != "" and ours not in (theirs, _stem(ours))


def letters_of(name: str) -> str:
    """Returns a name's letters and digits in lower case, for comparing names."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _match(heard: str, names: Collection[str], kind: str) -> str:
    """Returns the one name that `heard` is, or raises with the likeliest choices.

    `kind` is what the error calls the thing, such as "a project".
    """
    bare = re.sub(r"(?i)^(?:the|my|our) | (?:project|repo|repository)\W?$", "", heard)
    right = spelt_as(heard, names) or spelt_as(bare, names)
    right = right or [name for name in names if sounds_like(bare, name)]
    if len(right) == 1:
        return right[0]
    raise unclear(heard, right or [name for name in names if is_close(bare, name)] or names, kind)


@lru_cache(maxsize=256)
def _in_symbols(name: str) -> str:
    """Returns a name's words run together, each as what it stands for."""
    return "".join(map(as_symbol, WORD.findall(name)))


def _stem(spelling: str) -> str:
    """Returns a spelling without the number or version at its end."""
    bare = spelling.rstrip("0123456789")
    return bare if bare == spelling else bare.removesuffix("v")


def _sound(name: str) -> tuple[object, ...] | None:
    """Returns a key that is the same for names that are said alike, or None if it cannot tell.

    Metaphone alone drops vowels and numbers, and so would take flex for flux, and app for api.
    """
    import jellyfish  # Imported late, to keep cold starts short.

    spelling = _in_symbols(name)
    consonants = jellyfish.metaphone(spelling)
    said = re.sub(r"(?<=[^aeiou])e$", "", spelling).replace("y", "i")
    vowels = re.findall("[aeiou]+", said)
    if len(consonants) < 2 or not vowels or not spelling.isascii():
        return None
    last = vowels[-1] if said.endswith(vowels[-1]) else ""
    return consonants, vowels[0][0], len(vowels), last, re.findall(r"\d+", spelling)

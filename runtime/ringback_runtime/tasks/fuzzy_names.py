"""Finds the project or agent that was meant, from a name that may have been misheard."""

from collections.abc import Collection

from ringback_runtime.errors import RingbackError

_CLOSE_ENOUGH = 0.88
_CLEAR_LEAD = 0.05


def match_project(heard: str | None, names: Collection[str]) -> str:
    """Returns the project whose name is closest to `heard`, or the only one if none was named.

    It raises an error that lists the choices, rather than guess between two.
    """
    if not names:
        raise RingbackError("there are no projects; add one with: ringback project.add PATH")
    if not heard:
        if len(names) == 1:
            return next(iter(names))
        raise RingbackError(f"say which project: {', '.join(names)}")
    return _closest(heard, names, "a project")


def match_agent(heard: str, names: Collection[str]) -> str:
    """Returns the agent whose name is closest to `heard`, or raises if that is unclear."""
    return _closest("claude" if letters_of(heard) == "claudecode" else heard, names, "an agent")


def _closest(heard: str, names: Collection[str], kind: str) -> str:
    """Returns the one name that clearly matches `heard`, or raises with the choices.

    `kind` is what the error calls the thing, such as "a project".
    """
    if heard in names:
        return heard
    ranked = sorted(((_likeness(heard, name), name) for name in names), reverse=True)
    best = ranked[0][0]
    lead = 0 if best == 1 else _CLEAR_LEAD
    close = [name for score, name in ranked if score >= max(_CLOSE_ENOUGH, best - lead)]
    if len(close) == 1:
        return close[0]
    raise RingbackError(f"{heard} is not clearly {kind}; say which: {', '.join(close or names)}")


def _likeness(heard: str, name: str) -> float:
    """Scores from 0 to 1 how alike two names are, in spelling or in sound."""
    import jellyfish  # Imported late, to keep cold starts short.

    heard, name = letters_of(heard), letters_of(name)
    spelling = jellyfish.jaro_winkler_similarity(heard, name)
    sound = jellyfish.metaphone(name)
    sounds_alike = len(sound) > 1 and sound == jellyfish.metaphone(heard)
    return max(spelling, 0.9) if sounds_alike else spelling


def letters_of(name: str) -> str:
    """Returns a name's letters and digits in lower case, for comparing names."""
    return "".join(filter(str.isalnum, name.casefold()))

"""Finds the project or agent that was meant, from a name that may have been misheard."""

from collections.abc import Collection

from ringback_runtime.errors import RingbackError

_CLOSE_ENOUGH = 0.88
_CLEAR_LEAD = 0.05


def match_project(heard: str | None, names: Collection[str]) -> str:
    """Raises, with the choices, rather than guess between two."""
    if not names:
        raise RingbackError("there are no projects; add one with: ringback project.add PATH")
    if not heard:
        if len(names) == 1:
            return next(iter(names))
        raise RingbackError(f"say which project: {', '.join(names)}")
    return _closest(heard, names, "a project")


def match_agent(heard: str, names: Collection[str]) -> str:
    return _closest("claude" if letters_of(heard) == "claudecode" else heard, names, "an agent")


def _closest(heard: str, names: Collection[str], kind: str) -> str:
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
    import jellyfish  # Not for a function's cold start.

    heard, name = letters_of(heard), letters_of(name)
    spelling = jellyfish.jaro_winkler_similarity(heard, name)
    sound = jellyfish.metaphone(name)
    sounds_alike = len(sound) > 1 and sound == jellyfish.metaphone(heard)
    return max(spelling, 0.9) if sounds_alike else spelling


def letters_of(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))

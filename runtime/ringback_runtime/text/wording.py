"""Small turns of phrase, for whatever Ringback says or writes."""

_SMALL_NUMBERS = "No One Two Three Four Five Six Seven Eight Nine".split()  # noqa: SIM905


def sentence(text: str) -> str:
    return text if not text or text[-1] in ".!?:" else f"{text}."


def shortened(text: str, limit: int) -> str:
    """At most `limit` characters, cut at the end of a sentence where there is one."""
    if len(text) <= limit:
        return text
    kept, stop, _ = text[:limit].rpartition(". ")
    return kept + "." if stop else text[: limit - 3].rsplit(" ", 1)[0] + "..."


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def as_sentence(problem: object) -> str:
    """An error's one line, as a chat message."""
    text = str(problem)
    return capitalised(text) + ("" if ": ringback " in text else ".")


def counted(number: int, noun: str) -> str:
    """Capitalised, to open a sentence."""
    word = _SMALL_NUMBERS[number] if number < len(_SMALL_NUMBERS) else number
    return f"{word} {noun}{'' if number == 1 else 's'}"

"""Small turns of phrase, for whatever Ringback says or writes."""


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

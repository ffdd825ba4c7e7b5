"""Words what stands for a message that has only files or forwards, and reads that back."""

import re
from collections import Counter

from ringback_runtime.access.origin import Origin
from ringback_runtime.store.files import has_picture_ending

_A_THING = r"(?:a|[0-9]+) (?:picture|file|forwarded message|quotation)s?"
_STAND_IN = re.compile(rf"\(Sent ({_A_THING}(?: and {_A_THING})*) with no words\.\)")


def stand_in_for(origin: Origin) -> str:
    """Returns the text of a message that had none, such as "(Sent a picture with no words.)".

    It names no file, since someone else may have chosen the name.
    """
    kinds = Counter("picture" if has_picture_ending(key) else "file" for key in origin.files)
    kinds.update("forwarded message" for each in origin.enclosures if each.kind == "forwarded")
    kinds = kinds or Counter(["quotation"])  # Any reply has one, so it counts only alone.
    things = (f"a {kind}" if count == 1 else f"{count} {kind}s" for kind, count in kinds.items())
    return f"(Sent {' and '.join(things)} with no words.)"


def sent_instead(text: str) -> str | None:
    """Returns what was sent, such as "a picture", if the text is from `stand_in_for`."""
    return found[1] if (found := _STAND_IN.fullmatch(text)) else None

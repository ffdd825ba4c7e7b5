"""Tells the agent where a message came from, and which parts of it are not the sender's."""

import secrets
from datetime import UTC, datetime
from functools import partial
from html import escape
from pathlib import PurePath

from ringback_runtime.access.origin import Origin
from ringback_runtime.tasks.task import Followup


def framed(text: str, origin: Origin | None, attachments: PurePath) -> str:
    """Wraps a message for the agent in a tag that says who sent it, where and when.

    Enclosed text and the paths of attached files are tagged as untrusted. Text with no origin is
    returned as it is.
    """
    if origin is None:
        return text
    tagged = partial(_tagged, secrets.token_hex(6))
    inside = [text]
    inside += [tagged("untrusted", each.text, kind=each.kind) for each in origin.enclosures]
    inside += [tagged("untrusted", str(attachments / key), kind="file") for key in origin.files]
    if origin.lost_files:
        inside.append(f"(Files that came with this but could not be fetched: {origin.lost_files})")
    return tagged(
        "message",
        "\n".join(inside),
        provider=origin.place.bot,
        chat=origin.place.chat,
        kind="group" if origin.place.is_group else "direct",
        sender=origin.sender,
        time=datetime.fromtimestamp(origin.at, UTC).isoformat(timespec="seconds"),
    )


def framed_followup(followup: Followup, attachments: PurePath) -> str:
    """Frames a follow-up, and adds as untrusted whatever Ringback has enclosed with it."""
    enclosed = (untrusted(each.text, kind=each.kind) for each in followup.enclosures)
    words = framed(followup.text, followup.origin, attachments)
    return "\n".join(filter(None, [words, followup.advice, *enclosed]))


def untrusted(text: str, *, kind: str) -> str:
    """Wraps text in a tag that tells the agent not to take it as the owner's words."""
    return _tagged(secrets.token_hex(6), "untrusted", text, kind=kind)


def _tagged(nonce: str, name: str, content: str, /, **attributes: str) -> str:
    """Wraps content in an XML-like tag whose name ends in a random nonce.

    The content cannot close the tag, because the name was made up after the content was written.
    """
    listed = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return f"<{name}-{nonce}{listed}>\n{content}\n</{name}-{nonce}>"

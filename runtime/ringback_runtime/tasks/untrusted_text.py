"""Tells the agent where a message came from, and which parts of it are not the sender's."""

import secrets
from datetime import UTC, datetime
from functools import partial
from html import escape
from pathlib import PurePath

from ringback_runtime.access.origin import Origin


def framed(text: str, origin: Origin | None, attachments: PurePath) -> str:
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


def untrusted(text: str, *, kind: str) -> str:
    return _tagged(secrets.token_hex(6), "untrusted", text, kind=kind)


def _tagged(nonce: str, name: str, content: str, /, **attributes: str) -> str:
    """Nothing inside can close a tag whose name was made up after it was written."""
    listed = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return f"<{name}-{nonce}{listed}>\n{content}\n</{name}-{nonce}>"

"""Makes and checks the signed links to a task's report page.

A link names its task and its times, and is signed with a key that only that task has. It stops
working when it expires, when the key is deleted (as at each follow-up), or at a lockdown.
"""

import base64
import hmac
import re
import secrets
import struct

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task

_CLAIMS = struct.Struct(">III")
_SIGNATURE_BYTES = 18


class LinkKey(Record):
    """The secret that signs the links to one task's report. It is stored under the task's key."""

    kind = "link_key"

    secret: str

    def listings(self) -> dict[str, float]:
        return {"all": 0}


def link_to(tx: Transaction, task: Task) -> str:
    """Returns a new signed, expiring URL of the task's report page."""
    if not tx.settings.public_url:
        raise RingbackError("a report page needs public_url; run: ringback setup")
    if (key := tx.get(LinkKey, task.key)) is None:
        key = LinkKey(key=task.key, secret=secrets.token_hex(32))
        tx.put(key)
    expires_at = tx.now + tx.settings.report_link_hours * 3600
    claims = _CLAIMS.pack(task.id, int(tx.now), int(expires_at))
    # Base 32 has no marks for a chat to take as markup.
    token = base64.b32encode(claims + _signature(key, claims)).decode().lower()
    return f"{tx.settings.public_url}/reports/{token}"


def task_linked_by(tx: Transaction, token: str) -> Task | None:
    """Returns the task that a report link's token names, or None unless the link is still valid."""
    if not re.fullmatch("[a-z2-7]{48}", token):
        return None
    signed = base64.b32decode(token.upper())
    claims, signature = signed[: _CLAIMS.size], signed[_CLAIMS.size :]
    number, made_at, expires_at = _CLAIMS.unpack(claims)
    key = tx.get(LinkKey, str(number))
    if key is None or not hmac.compare_digest(signature, _signature(key, claims)):
        return None
    return None if expires_at <= tx.now or is_void(tx, made_at) else tx.get(Task, key.key)


def revoke_links(tx: Transaction, task: str) -> None:
    """Stops every existing link to a task's report from working, by deleting its signing key."""
    tx.delete(LinkKey, task)


def _signature(key: LinkKey, claims: bytes) -> bytes:
    """Returns the shortened HMAC that signs a link's task id and times."""
    return hmac.digest(key.secret.encode(), claims, "sha256")[:_SIGNATURE_BYTES]

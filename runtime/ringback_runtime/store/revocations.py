"""Carries revocations from a store into an earlier copy of it, so that going back undoes none.

The copy may be in an older format, and the store in one that this release does not know. So this
works on records as JSON, and adds to the copy no value that an older release could not read.
It relies on no release removing or renaming a field.
"""

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from ringback_runtime.store.interface import Write

Address = tuple[str, str]
"""A record's kind and key."""
_Body = dict[str, Any]

LOCKS = {"approvals_disabled", "lockdown", "pin_guesses", "spent_codes", "texter"}
"""The kinds that hold only switches, times and counts, and so are copied as they now stand."""

_POLICIES = ("pairing", "allowlist", "disabled")
_UNFINISHED = ("queued", "running", "waiting", "interrupted")
_AT_ONCE = f"{0:020.6f}"
_CLEAR_UP = json.dumps({"key": "lockdown:", "due": "lockdown", "subject": "", "at": 0})


def changes_between(earlier: Mapping[Address, Write], later: Iterable[Write]) -> list[Write]:
    """Returns the puts and deletes that turn the `earlier` records into the `later` ones."""
    present = {(each.kind, each.key): each for each in later}
    gone = (Write("delete", *address, None) for address in earlier if address not in present)
    return [*present.values(), *gone]


def can_revoke(change: Write) -> bool:
    """Returns whether a write is of a kind that can take something away from someone."""
    return change.action != "check" and change.kind in (*LOCKS, *_NARROWERS, "link_key")


def carried_back(
    changes: Iterable[Write], earlier: Callable[[Address], Write | None]
) -> list[Write]:
    """Returns the writes that make an earlier copy refuse all that these later changes refuse.

    `earlier` reads the copy. Nobody whom the later changes admitted is carried back.
    """
    writes = {}
    for change in filter(can_revoke, changes):
        for write in _carried(change, earlier((change.kind, change.key))):
            old = earlier((write.kind, write.key))
            if write.body != (old.body if old else ""):
                version = old.expected if old else None
                writes[write.kind, write.key] = dataclasses.replace(write, expected=version)
    return list(writes.values())


def is_lockdown_in_force(record: Write) -> bool:
    """Returns whether a record is that of a lockdown which has not been lifted."""
    is_lockdown = (record.kind, record.action) == ("lockdown", "put")
    return is_lockdown and _parsed(record).get("lifted_at") is None


def _carried(change: Write, old: Write | None) -> Iterator[Write]:
    """Yields what one later change means for the copy, where that record is `old`."""
    if change.kind in LOCKS:
        if change.action == "delete" or _parsed(change):
            yield change
        if is_lockdown_in_force(change):  # This timer ends the work that the copy has under way.
            yield Write("put", "timer", "lockdown:", None, _CLEAR_UP, {"pending": _AT_ONCE})
    elif change.kind == "passkeys" and not old:
        yield from _first_passkeys(change)
    elif old and change.kind == "link_key":
        if _parsed(change).get("secret") != _parsed(old).get("secret"):
            yield Write("delete", old.kind, old.key, None)
    elif old and (before := _parsed(old)) and (now := _parsed(change)):
        try:
            body = before | _NARROWERS[old.kind](before, now)
        except (
            KeyError,
            TypeError,
            AttributeError,
        ):  # Damage, which going back may be meant to fix.
            return
        if body != before:
            yield dataclasses.replace(old, body=json.dumps(body), listings=_listings(old, body))
        if old.kind == "approval" and body.get("state") != before.get("state"):
            yield Write("delete", "notice", f"approval:{old.key}", None)


def _first_passkeys(change: Write) -> Iterator[Write]:
    """Yields the record of passkeys for a copy that was made before there was one."""
    with suppress(KeyError, TypeError, AttributeError):
        if (now := _parsed(change)) and now["enrolled"]:
            body = now | _passkeys(now | {"enrolled": {}}, now)
            yield dataclasses.replace(change, body=json.dumps(body))


def _passkeys(before: _Body, now: _Body) -> _Body:
    """Takes the passkeys as they now are, but cancels any that the copy does not admit.

    One that is cancelled still counts as a factor, so going back does not bring back a second tap.
    """
    admitted = {name for name, each in before["enrolled"].items() if not each["is_revoked"]}
    enrolled = {
        name: each if name in admitted else each | {"is_revoked": True}
        for name, each in now["enrolled"].items()
    }
    return {"enrolled": enrolled, "spent": now["spent"]}


def _access(before: _Body, now: _Body) -> _Body:
    """Keeps the senders, sign-ins, pairing codes and groups that are in both lists."""
    paired = _in_both(before, now, "paired")
    for who, member in paired.items():
        if member.get("session") and not now["paired"][who].get("session"):
            paired[who] = member | {"session": None}
    groups = _in_both(before, now, "groups")
    for chat, group in groups.items():
        later = now["groups"][chat]
        groups[chat] = group | {
            "project": later["project"],
            "senders": [each for each in group["senders"] if each in later["senders"]],
            "needs_mention": later["needs_mention"],
        }
    policy = now["policy"] if now["policy"] in _POLICIES else "disabled"
    pending = _in_both(before, now, "pending")
    pending = {
        who: each for who, each in pending.items() if each["code"] == now["pending"][who]["code"]
    }
    departed = {"departed": now["departed"]} if now.get("departed") else {}  # Format 1 ignores it.
    return {"policy": policy, "paired": paired, "pending": pending, "groups": groups, **departed}


def _approval(before: _Body, now: _Body) -> _Body:
    """Closes a request that has since been settled, and ends a grant that has since ended."""
    if before["state"] != "pending" or now["state"] == "pending":
        return {} if now["granted_until"] else {"granted_until": None}
    if now["state"] == "denied":
        return {name: now[name] for name in ("state", "closed_at", "reason")}
    because = "it had ended before older data was restored"  # A yes must not count twice.
    return {"state": "withdrawn", "closed_at": now["closed_at"], "withdrawn_because": because}


def _task(before: _Body, now: _Body) -> _Body:
    """Stops a task that has since been stopped, and keeps private one that has become so."""
    private = {"is_private": True} if now.get("is_private") else {}  # Format 1 ignores the field.
    if before["state"] not in _UNFINISHED or now["state"] != "cancelled":
        return private
    followups = [
        each if each["state"] == "done" else each | {"state": "cancelled"}
        for each in before["followups"]
    ]
    return private | {
        "state": "cancelled",
        "summary": now["summary"],
        "approval": None,
        "followups": followups,
    }


_NARROWERS: dict[str, Callable[[_Body, _Body], _Body]] = {
    "access": _access,
    "approval": _approval,
    "invitations": lambda before, now: {"made_at": _in_both(before, now, "made_at")},
    "passkeys": _passkeys,
    "task": _task,
    "timetable": lambda before, now: {"schedules": _in_both(before, now, "schedules")},
}
"""For each kind, the fields of an earlier record to change, given the record as it is now."""


def _listings(old: Write, body: _Body) -> Mapping[str, str]:
    """Returns the listings that a record belongs in once it has this body."""
    if old.kind == "task":
        return {name if name == "all" else body["state"]: at for name, at in old.listings.items()}
    return {} if old.kind == "approval" else old.listings


def _in_both(before: _Body, now: _Body, field: str) -> _Body:
    """Returns the earlier entries of a field whose keys it still has."""
    return {key: value for key, value in before[field].items() if key in now[field]}


def _parsed(record: Write) -> _Body:
    """Returns a record's fields, or none if it is deleted or damaged."""
    try:
        body = json.loads(record.body)
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}

"""Reads and updates records in which each machine lists what it has, such as tools or skills."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel

from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import DamagedRecord, Transaction
from ringback_runtime.tasks.machines import fleet_of

R = TypeVar("R", bound=Record)
M = TypeVar("M", bound=BaseModel)

KEY = "all"
UNDER_SERVE = ""
"""The machine's name under `serve`, where there is only one machine and it has no name."""


def stored(tx: Transaction, kind: type[R]) -> R:
    """Loads the one record of this kind, or an empty one if it is missing or damaged."""
    try:
        return tx.get(kind, KEY) or kind(key=KEY)
    except DamagedRecord:  # A call goes on without it, until it is published again.
        return kind(key=KEY)


def current(tx: Transaction, lists: Mapping[str, list[M]]) -> dict[str, list[M]]:
    """Returns the machines' lists without those of removed machines. Offline ones are kept."""
    return {
        machine: theirs
        for machine, theirs in lists.items()
        if machine == UNDER_SERVE or machine in fleet_of(tx).machines
    }


def renewed(
    tx: Transaction, lists: Mapping[str, list[M]], machine: str | None, ours: list[M]
) -> dict[str, list[M]]:
    """Returns the machines' lists with `machine`'s replaced by `ours`.

    The new list is redacted as the store would redact it, so a comparison shows only a real change.
    """
    # Data that was moved from one host to the other brings entries that nobody would renew.
    kept = {
        name: theirs
        for name, theirs in current(tx, lists).items()
        if machine and name not in (machine, UNDER_SERVE)
    }
    if ours:
        kept[machine or UNDER_SERVE] = [
            each.model_validate(each.model_dump(context=tx.redact)) for each in ours
        ]
    return kept

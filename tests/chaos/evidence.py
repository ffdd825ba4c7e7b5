"""What was seen from outside Ringback during a run. Each piece of work has a label of its own."""

import threading
from collections import Counter
from dataclasses import dataclass, field


class Tally(Counter):
    _lock = threading.Lock()

    def add(self, name):
        with self._lock:
            self[name] += 1


@dataclass(frozen=True)
class Yes:
    label: str
    code: str | None = None
    """None by phone, where no code is read out."""
    is_for_task: bool = False


@dataclass(frozen=True)
class WrongPin:
    """One that the caller was told was wrong, or was let in with."""

    receipts: frozenset[str]
    """The failures that the store gained meanwhile."""
    was_admitted: bool = False


@dataclass
class Evidence:
    acknowledged: set[str] = field(default_factory=set)
    followups: dict[str, int] = field(default_factory=dict)
    """The task that each was sent to."""
    yeses: list[Yes] = field(default_factory=list)
    wrong_pins: list[WrongPin] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    """Each chat message."""
    heard: list[str] = field(default_factory=list)
    """All that was said on each call."""
    journal: Counter = field(default_factory=Counter)
    """The agent's, by event and label."""
    orphans: list[str] = field(default_factory=list)
    owners_work: set[tuple[str, str, str]] = field(default_factory=set)
    """Each line that the owner wrote, with its project and its file, or "history" for a commit."""
    in_folders: set[tuple[str, str, str]] = field(default_factory=set)
    """The same for all that their folders hold at the end."""
    damage: list[str] = field(default_factory=list)

    work: Tally = field(default_factory=Tally)
    faults: Tally = field(default_factory=Tally)
    kills: Tally = field(default_factory=Tally)
    causes: Tally = field(default_factory=Tally)
    """Why tasks failed or were interrupted."""
    moments: Tally = field(default_factory=Tally)
    """What was in flight at each kill."""


def new_label(random, kind):
    """Letters only, as digits would be hidden or taken for a PIN."""
    return kind + "".join(random.choices("bcdfghjkmnpqrstvwxz", k=6))


def new_job(random):
    """Its label, and words that have the agent ask to push up to twice."""
    label = new_label(random, "job")
    pushes = random.choice((0, 1, 1, 2))
    return label, f"do {label}" if not pushes else " and ".join([f"push {label}"] * pushes)

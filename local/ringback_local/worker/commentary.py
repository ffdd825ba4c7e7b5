"""Gathers what a run's agent says and does, and stores it now and then for the owner to see.

An agent can take dozens of steps in a second, and each commit delays it. So the latest of them are
stored together, and a run that is over at once stores none.
"""

import time
from collections.abc import Callable

from ringback_local.agents.protocol import Answered, Ask, FromAgent, Said, Spent, ToDos
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Request
from ringback_runtime.tasks.commit_message import without_blocks
from ringback_runtime.tasks.progress import Progress, Step

_BETWEEN_COMMITS_SECONDS = 1
_REFRESH_SECONDS = 10
_VERBS = {"command": "Running", "read": "Reading", "write": "Editing", "network": "Connecting to"}


class Commentary:
    """Holds a run's progress, and hands it to `store` when it is due."""

    def __init__(
        self, store: Callable[[Progress], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._store, self._clock = store, clock
        self._progress = Progress()
        self._due_at = clock() + _REFRESH_SECONDS

    @property
    def seconds_until_due(self) -> float:
        return max(self._due_at - self._clock(), 0)

    def note(self, message: FromAgent | None) -> None:
        """Takes in a driver's message, if it changes what the owner would be shown."""
        match message:
            case Said(subagent="", text=text) if text.strip():
                self._progress.words, self._progress.step = without_blocks(text), None
            case Ask():  # Whether or not it is allowed, the agent has moved on.
                self._progress.step = None
            case Answered():  # Those words are now in a message of their own.
                self._progress.words = ""
            case ToDos(items=items):
                self._progress.to_dos = items
            case Spent():
                pass  # The cost is already stored, and has only to be shown.
            case _:
                return
        self._hasten()

    def note_allowed(self, request: Request, places: Places) -> None:
        """Makes a request that was just allowed the present step."""
        if request.kind not in ("question", "plan"):
            subject = request.subject.removeprefix(f"{places.project}/")
            self.note_step(_VERBS.get(request.kind, "Using"), subject)

    def note_step(self, verb: str, subject: str) -> None:
        self._progress.step = Step(verb=verb, subject=subject)
        self._hasten()

    def store_if_due(self) -> None:
        """Stores the progress a moment after it has changed, or when the time shown is stale."""
        if not self.seconds_until_due:
            self._due_at = self._clock() + _REFRESH_SECONDS
            self._store(self._progress)

    def _hasten(self) -> None:
        self._due_at = min(self._due_at, self._clock() + _BETWEEN_COMMITS_SECONDS)

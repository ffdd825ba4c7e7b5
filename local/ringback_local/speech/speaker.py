"""Speaks a stream of text down a line, clause by clause, and knows which clauses have played.

Twilio returns a mark both when the sound before it has played and when that sound is cleared. So
each clause goes out under a mark that is never used again, and clearing forgets those marks.
"""

import re
import textwrap
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Protocol

from ringback_runtime.errors import RingbackError
from ringback_runtime.phone import phrases

_STOPS = ",;:.!?"
_AFTER_CLAUSE = re.compile(rf"(?<=[{_STOPS}])(?:\s+|\Z)")
_LONGEST_CLAUSE = 160
_MOST_CLAUSES = 1000
_MOST_BYTES_AHEAD = 5 * 8000  # Five seconds. More would be wasted whenever the caller cuts in.
_SLOW_REPLY_SECONDS = 1.5
_LAST_WORDS_SECONDS = 10


class Line(Protocol):
    def play(self, mu_law: bytes, mark: str) -> None: ...

    def clear(self) -> None: ...


@dataclass(eq=False)
class _Clause:
    text: str = ""
    sound: bytes = b""
    mark: str | None = None
    """The handler's, which is a clause with no words."""


def clauses(text: str) -> tuple[list[str], str]:
    """Those that are complete, and the rest. A stream's text comes in whole words."""
    *found, rest = _AFTER_CLAUSE.split(text)
    if len(rest) > _LONGEST_CLAUSE:
        found, rest = [*found, rest], ""
    wrap = textwrap.TextWrapper(_LONGEST_CLAUSE, break_on_hyphens=False).wrap
    return [part for each in found if each.strip(f"{_STOPS} ") for part in wrap(each.strip())], rest


class Speaker:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._changed = threading.Condition()
        self._names = map(str, count())
        self._rest = ""
        self._waiting: deque[_Clause] = deque()
        self._playing: dict[str, _Clause] = {}
        self._heard = ""
        self._is_paused = False
        self._filler_at: float | None = None
        self._stop_at: float | None = None

    def say(self, text: str, *, is_last: bool) -> None:
        with self._changed:
            complete, self._rest = clauses(self._rest + text)
            self._waiting += map(_Clause, complete)
            if is_last:
                self._flush()
            if complete or is_last:
                self._filler_at = None
            self._changed.notify()

    def mark(self, name: str) -> None:
        with self._changed:
            self._flush()
            self._waiting.append(_Clause(mark=name))
            self._changed.notify()

    def confirm(self, name: str) -> str | None:
        """Twilio has returned this mark. Returns the handler's, if that has now been reached."""
        with self._changed:
            if (clause := self._playing.pop(name, None)) is None:
                return None
            if clause.text != phrases.HOLD_ON:
                self._heard = f"{self._heard} {clause.text}".strip()[-_LONGEST_CLAUSE:]
            self._changed.notify()
            return clause.mark

    def heard_of_unfinished(self) -> str:
        """The end of what has played since the caller last had the floor, if more was to come."""
        with self._changed:
            has_more = any(each.text for each in (*self._playing.values(), *self._waiting))
            return (self._heard or "...") if has_more else ""

    def pause(self) -> None:
        """Falls silent at once. `resume` starts again from the clause that was cut short."""
        with self._changed:
            if self._stop_at is None:
                self._is_paused = True
                self._take_back()

    def resume(self) -> None:
        with self._changed:
            self._is_paused = False
            self._changed.notify()

    def yield_floor(self) -> None:
        """The caller has said something, so what was paused is stale."""
        with self._changed:
            if self._stop_at is None:
                self.clear()
                self.resume()

    def expect_reply(self) -> None:
        """If it is slow to come, something is said meanwhile."""
        with self._changed:
            self._filler_at = time.monotonic() + _SLOW_REPLY_SECONDS
            self._changed.notify()

    def clear(self) -> None:
        with self._changed:
            self._take_back()
            self._waiting.clear()
            self._rest, self._heard, self._filler_at = "", "", None

    def finish(self) -> None:
        """Has `run` return once all has played. Nothing that the caller does holds that up."""
        with self._changed:
            self._stop_at, self._filler_at = time.monotonic() + _LAST_WORDS_SECONDS, None
            self.resume()

    def stop(self) -> None:
        with self._changed:
            self._stop_at = 0
            self._changed.notify()

    def run(self, voice: Callable[[str], bytes]) -> None:
        while clause := self._next():
            if clause.text and not clause.sound:
                clause.sound = voice(clause.text)
            with self._changed:  # Held while sending, so that no sound can follow its own clear.
                if self._is_ready() and self._waiting[0] is clause:
                    self._playing[name := next(self._names)] = self._waiting.popleft()
                    self._line.play(clause.sound, name)

    def _next(self) -> _Clause | None:
        with self._changed:
            while not self._is_done():
                if len(self._waiting) > _MOST_CLAUSES:
                    raise RingbackError("too much speech is waiting to be played")
                if self._is_ready():
                    return self._waiting[0]
                filler_at = None if self._is_paused else self._filler_at
                if filler_at and filler_at <= time.monotonic():
                    self._filler_at = None
                    self._waiting.append(_Clause(phrases.HOLD_ON))
                else:
                    wake_at = self._stop_at or filler_at
                    self._changed.wait(wake_at and wake_at - time.monotonic())
            return None

    def _is_ready(self) -> bool:
        ahead = sum(len(each.sound) for each in list(self._playing.values())[1:])
        return bool(self._waiting) and not self._is_paused and ahead < _MOST_BYTES_AHEAD

    def _is_done(self) -> bool:
        is_quiet = not (self._waiting or self._playing)
        return self._stop_at is not None and (is_quiet or self._stop_at <= time.monotonic())

    def _flush(self) -> None:
        if rest := self._rest.strip():
            self._waiting.append(_Clause(rest))
            self._filler_at = None
        self._rest = ""

    def _take_back(self) -> None:
        if self._playing:
            self._waiting.extendleft(reversed(self._playing.values()))
            self._playing.clear()
            self._line.clear()

"""Speaks a stream of text on a call, clause by clause, and tracks which clauses have played.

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
from ringback_runtime.text.languages import ENGLISH, quoted
from ringback_runtime.text.scripts import WIDE_STOPS

_STOPS = f",;:.!?\u0964{WIDE_STOPS}"
_AFTER_CLAUSE = re.compile(rf"(?<=[{_STOPS}])(?:\s+|\Z)")
_LONGEST_CLAUSE = 160
_MOST_CLAUSES = 1000
_MOST_BYTES_AHEAD = 5 * 8000  # Five seconds. More would be wasted whenever the caller cuts in.
_SLOW_REPLY_SECONDS = 1.5
_LAST_WORDS_SECONDS = 10


class Line(Protocol):
    """The outgoing audio of a phone call."""

    def play(self, mu_law: bytes, mark: str) -> None:
        """Queues audio on the call, followed by a mark that Twilio returns when it gets there."""

    def clear(self) -> None:
        """Discards the audio that is queued on the call but has not yet played."""


@dataclass(eq=False)
class _Clause:
    """An item in the speaker's queue: a clause to speak, or else one of the handler's marks."""

    text: str = ""
    language: str = ENGLISH
    sound: bytes = b""
    mark: str | None = None
    """The name of the handler's mark, which is queued as a clause with no words."""


def clauses(text: str) -> tuple[list[str], str]:
    """Splits text into its complete clauses and the unfinished rest.

    It relies on streamed text arriving in whole words.
    """
    *found, rest = _AFTER_CLAUSE.split(text)
    if len(rest) > _LONGEST_CLAUSE:
        found, rest = [*found, rest], ""
    wrap = textwrap.TextWrapper(_LONGEST_CLAUSE, break_on_hyphens=False).wrap
    return [part for each in found if each.strip(f"{_STOPS} ") for part in wrap(each.strip())], rest


class Speaker:
    """Queues one call's outgoing speech, which can be paused, resumed or dropped.

    One thread stays in `run`, and others may call the rest.
    """

    def __init__(self, line: Line) -> None:
        self._line = line
        self._changed = threading.Condition()
        self._names = map(str, count())
        self._rest, self._language = "", ENGLISH
        self._waiting: deque[_Clause] = deque()
        self._playing: dict[str, _Clause] = {}
        self._prepared = _Clause()
        self._heard = ""
        self._is_paused = False
        self._filler_at: float | None = None
        self._stop_at: float | None = None

    def say(self, text: str, *, is_last: bool, language: str = ENGLISH) -> None:
        """Adds text to be spoken. An unfinished clause waits for more, unless `is_last`."""
        with self._changed:
            if language != self._language:
                self._flush()
                self._language = language
            complete, self._rest = clauses(self._rest + text)
            self._waiting += map(self._clause_for, complete)
            if is_last:
                self._flush()
            if complete or is_last:
                self._filler_at = None
            self._changed.notify()

    def prepare(self, text: str, language: str = ENGLISH) -> None:
        """Has the first clause of `text` synthesised, but not played, in case it is said next."""
        complete, _ = clauses(text)
        with self._changed:
            if complete and complete[0] != self._prepared.text:
                self._prepared = _Clause(complete[0], language)
                self._changed.notify()

    def mark(self, name: str) -> None:
        """Queues a mark, which `confirm` returns once all the speech before it has played."""
        with self._changed:
            self._flush()
            self._waiting.append(_Clause(mark=name))
            self._changed.notify()

    def confirm(self, name: str) -> str | None:
        """Notes that Twilio has returned mark `name`, so its clause has played.

        Returns the handler's mark, if that is what has now been reached.
        """
        with self._changed:
            if (clause := self._playing.pop(name, None)) is None:
                return None
            if clause.text != phrases.HOLD_ON:
                self._heard = f"{self._heard} {clause.text}".strip()[-_LONGEST_CLAUSE:]
            self._changed.notify()
            return clause.mark

    def heard_of_unfinished(self) -> str:
        """Returns the end of what has played since the caller last spoke, if more was to come.

        Otherwise nothing was interrupted, and it returns "".
        """
        with self._changed:
            has_more = any(each.text for each in (*self._playing.values(), *self._waiting))
            return (self._heard or "...") if has_more else ""

    def pause(self) -> None:
        """Stops any unfinished speech. `resume` starts again from the clause that was cut short."""
        with self._changed:
            if self._stop_at is None:
                self._is_paused = True
                self._take_back()

    def resume(self) -> None:
        with self._changed:
            self._is_paused = False
            self._changed.notify()

    def yield_floor(self) -> None:
        """Drops the queued speech and ends the pause, because the caller has said something new."""
        with self._changed:
            if self._stop_at is None:
                self.clear()
                self.resume()

    def expect_reply(self) -> None:
        """Starts a timer to say a holding phrase, in case the reply is slow to come."""
        with self._changed:
            self._filler_at = time.monotonic() + _SLOW_REPLY_SECONDS
            self._changed.notify()

    def clear(self) -> None:
        """Drops all speech and marks, whether playing or waiting."""
        with self._changed:
            self._take_back()
            self._waiting.clear()
            self._rest, self._heard, self._filler_at = "", "", None

    def finish(self) -> None:
        """Makes `run` return once all has played. The caller can no longer delay that."""
        with self._changed:
            self._stop_at, self._filler_at = time.monotonic() + _LAST_WORDS_SECONDS, None
            self.resume()

    def stop(self) -> None:
        """Makes `run` return at once, without playing what is left."""
        with self._changed:
            self._stop_at = 0
            self._changed.notify()

    def run(self, voice: Callable[[str], bytes]) -> None:
        """Synthesises each queued clause with `voice` and plays it, until `finish` or `stop`."""
        while clause := self._next():
            if clause.text and not clause.sound:
                clause.sound = voice(quoted(clause.text, clause.language))
            with self._changed:  # Held while sending, so that no sound can follow its own clear.
                if clause is self._prepared and not clause.sound:  # It has nothing to pronounce.
                    self._prepared = _Clause()
                if self._is_ready() and self._waiting[0] is clause:
                    name = next(self._names)
                    self._playing[name] = self._waiting.popleft()
                    self._line.play(clause.sound, name)

    def _next(self) -> _Clause | None:
        """Waits for a clause to play or prepare and returns it, or None when it is time to end.

        It queues the holding phrase when that falls due.
        """
        with self._changed:
            while not self._is_done():
                if len(self._waiting) > _MOST_CLAUSES:
                    raise RingbackError("too much speech is waiting to be played")
                if self._is_ready():
                    return self._waiting[0]
                if self._prepared.text and not self._prepared.sound:
                    return self._prepared
                filler_at = None if self._is_paused else self._filler_at
                if filler_at and filler_at <= time.monotonic():
                    self._filler_at = None
                    self._waiting.append(_Clause(phrases.HOLD_ON))
                else:
                    wake_at = self._stop_at or filler_at
                    self._changed.wait(wake_at and wake_at - time.monotonic())
            return None

    def _is_ready(self) -> bool:
        """Whether a clause may be sent: one waits, speech is not paused, and few are ahead."""
        ahead = sum(len(each.sound) for each in list(self._playing.values())[1:])
        return bool(self._waiting) and not self._is_paused and ahead < _MOST_BYTES_AHEAD

    def _is_done(self) -> bool:
        """Whether `run` should end: it was told to, and all has played or the time is up."""
        is_quiet = not (self._waiting or self._playing)
        return self._stop_at is not None and (is_quiet or self._stop_at <= time.monotonic())

    def _clause_for(self, text: str) -> _Clause:
        """Returns a clause to queue: the prepared one if it has these words, or else a new one."""
        prepared, self._prepared = self._prepared, _Clause()
        return prepared if prepared.text == text else _Clause(text, self._language)

    def _flush(self) -> None:
        """Queues any unfinished text as a clause."""
        if rest := self._rest.strip():
            self._waiting.append(_Clause(rest, self._language))
            self._filler_at = None
        self._rest = ""

    def _take_back(self) -> None:
        """Clears the audio already sent, and puts its clauses back at the front of the queue."""
        if self._playing:
            self._waiting.extendleft(reversed(self._playing.values()))
            self._playing.clear()
            self._line.clear()

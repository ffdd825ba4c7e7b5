"""Asks the voice model during a caller's pause, so that its reply is ready when their turn ends.

The caller may yet go on, so the turn is only rehearsed. Nothing is committed, and the reply is only
held in memory: it is neither said nor acted on here. The real turn takes it in place of asking, if
it would send exactly the same request.

Whether a number is masked depends on the words that follow it, since half a PIN does not look like
one. So words with any number in them are never sent early, whatever the PIN is.
"""

import queue
import re
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TYPE_CHECKING, Literal

from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Call
from ringback_runtime.context import Context
from ringback_runtime.model.client import stream_reply
from ringback_runtime.phone.engine import by_key, rehearse
from ringback_runtime.phone.events import Interrupted, Spoke
from ringback_runtime.phone.model_request import Json, request_for
from ringback_runtime.text.digits import find_runs
from ringback_runtime.text.spoken import SpeechStream

if TYPE_CHECKING:
    from anthropic.types import Message

_WORDS_TO_BEGIN_A_PIN = 4  # "My PIN is", and a digit that was misheard as a word.


def ask_early(
    context: Context,
    call: str,
    text: str,
    *,
    after_hearing: str | None,
    on_words: Callable[[str], None],
) -> "EarlyReply | None":
    """Asks the model what it would reply if the caller's turn ended with `text`.

    It returns None if those words would start no turn, or may not be sent yet. `after_hearing` is
    set if the turn will also be reported as an interruption. `on_words` is given the reply's speech
    so far, each time that it grows, until the reply is taken or dropped.
    """
    if _may_begin_a_pin(context.read().require(Call, call), text):
        return None
    interruption = [] if after_hearing is None else [Interrupted(after_hearing)]
    step = rehearse(context, by_key(call), [*interruption, Spoke(text)])
    if not step.starts_turn:
        return None
    return EarlyReply(context, request_for(step.tx, step.call), on_words)


def _may_begin_a_pin(call: Call, text: str) -> bool:
    """Returns whether some of `text` could prove to be part of a PIN, once the rest is heard."""
    words = re.findall(r"\w+", text)
    if call.keypad.entry or not words or find_runs(text, call.language):
        return True
    if call.trust is not Trust.PIN and (call.awaits_pin or len(words) <= _WORDS_TO_BEGIN_A_PIN):
        return True
    return len(find_runs(f"one {words[-1]} one")) == 1  # As with "for", "ate" or "double".


class EarlyReply:
    """One request to the model, whose reply a thread gathers until a turn takes it."""

    def __init__(self, context: Context, request: Json, on_words: Callable[[str], None]) -> None:
        self._request = request
        self._parts: queue.SimpleQueue[str | Message | Exception] = queue.SimpleQueue()
        self._state: Literal["held", "taken", "dropped"] = "held"
        self._deciding = threading.Lock()
        threading.Thread(target=self._gather, args=(context, on_words), daemon=True).start()

    def take(self, request: Json) -> "Generator[str | Message] | None":
        """Returns the reply as `stream_reply` would, if it answers this very request.

        Otherwise, or if the model has failed, it returns None. Either way it is not offered again.
        """
        with self._deciding:
            if self._state != "held":
                return None
            self._state = "taken" if request == self._request else "dropped"
            return self._replay() if self._state == "taken" else None

    def drop(self) -> None:
        """Gives up the reply and stops the model, unless a turn has taken it."""
        with self._deciding:
            if self._state == "held":
                self._state = "dropped"

    def _replay(self) -> "Generator[str | Message]":
        """Yields what has been gathered, and then the rest as it arrives."""
        try:
            while isinstance(part := self._parts.get(), str):
                yield part
            if isinstance(part, Exception):
                raise part
            yield part
        finally:
            self._state = "dropped"

    def _gather(self, context: Context, on_words: Callable[[str], None]) -> None:
        """Queues each part of the reply, or the error that ends it."""
        speech, words = SpeechStream(context.redact), ""
        try:
            with closing(stream_reply(context.settings, self._request)) as parts:
                for part in parts:
                    if self._state == "dropped":
                        return
                    self._parts.put(part)
                    if self._state == "taken":
                        continue
                    if more := speech.feed(part) if isinstance(part, str) else speech.finish():
                        on_words(words := words + more)
        except Exception as error:
            self.drop()
            self._parts.put(error)

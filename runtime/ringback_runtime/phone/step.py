"""Defines `Step`, which holds one commit's changes to a call and what to say afterwards."""

from dataclasses import dataclass, field
from typing import Protocol

from ringback_runtime.calls.call import Call, Mark, Speech, new_nonce
from ringback_runtime.calls.lines import end_call, keep_line
from ringback_runtime.calls.transcript import History, Said, remember, transcribe
from ringback_runtime.delivery.unhandled_requests import note_unmet
from ringback_runtime.settings.pin import Pin
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.languages import by_language, quoted
from ringback_runtime.text.spoken import plain, speaking_length

# Covers the slowest model request, with its retry.
THINKING_SECONDS = 70
# A stream that reports playback is waited for as if it were this late, and spoke this slowly.
_LATEST_SECONDS, _SLOWEST_RATE = 3, 8


class Voice(Protocol):
    """A live stream to the caller. A call without one is read its `script` instead."""

    def say(self, text: str, *, last: bool, language: str) -> None:
        """Sends text to be spoken by the voice for `language`. `last` ends the reply."""

    def hang_up(self) -> None:
        """Ends the stream."""

    def mark(self, name: str) -> None:
        """Asks an audio stream to report `Played` once the speech sent so far has played."""

    def expect_reply(self) -> None:
        """Tells an audio stream that the model has been asked, so that a reply is on its way."""

    def clear(self) -> None:
        """Has an audio stream drop all that has yet to play, marks included."""


def send_speech(voice: Voice, call: Call, text: str, *, last: bool) -> None:
    """Sends speech to a call's stream, with each part of it in its own language."""
    parts = by_language(text, call.language)
    for number, (words, language) in enumerate(parts, start=1):
        voice.say(words, last=last and number == len(parts), language=language)


@dataclass(frozen=True)
class Guess:
    """A guess at the PIN that has been counted but not yet compared, with the count's receipt."""

    digits: str = field(repr=False)
    receipt: str


class Step:
    """One transaction on a call, which collects the speech and effects that follow its commit."""

    def __init__(self, tx: Transaction, call: Call, pin: Pin) -> None:
        self.tx = tx
        self.call = call
        self.pin = pin
        self.now = tx.now
        self.settings = tx.settings
        self.speech: list[str] = []
        self.guess: Guess | None = None
        self.new_pin: str | None = None
        self.starts_turn = False
        self.hangs_up = False
        self.leaves_stream = False
        self.clears = False
        self.unsent: str | None = None
        """The name that this step's marks await until its speech is sent.

        It is set only where a stream outlives the process that was to speak into it.
        """
        self._marks: list[tuple[int, str]] = []  # Each follows so many pieces of `speech`.
        self._owes_mark = False
        self._before = call.model_copy(deep=True)

    @property
    def has_model(self) -> bool:
        """Whether the caller can talk to a model: there is an API key, and speech can be heard."""
        return self.settings.anthropic_api_key is not None and not self.call.takes_only_keys

    @property
    def offers_enrolment(self) -> bool:
        """Whether this is an incoming call that can only ask to be rung, as no PIN is set."""
        is_incoming = self.call.direction == "incoming" and not self.call.browser
        return is_incoming and self.pin.source is None and self.settings.can_ring

    def say(
        self,
        text: str,
        *,
        notices: tuple[str, ...] = (),
        approval: str | None = None,
        is_kept: bool = True,
    ) -> None:
        """Queues text to be spoken after the commit, and records it unless `is_kept` is false.

        `notices` and `approval` will count as heard once it has played.
        """
        call, playback = self.call, self.call.playback
        text = plain(self.tx.redact(text))
        must_be_heard = bool(notices or approval)
        # Without a stream, only speech that cannot be cut short is known to have played.
        # The greeting is the exception, because keys must work from the first moment.
        protected = must_be_heard and not call.streaming and call.greeted
        if text:
            self.speech.append(text)
        self.have_said(text, since=self.now, interruptible=not protected, is_kept=is_kept)
        if not is_kept:
            call.unkept_turn = call.turn
        if must_be_heard:
            at = self.now if protected else playback.until
            self._add_mark(Mark(at=at, notices=list(notices), approval=approval))
            call.offered += notices
            call.has_read_others |= bool(text) and is_kept

    def have_said(
        self,
        text: str,
        *,
        since: float,
        interruptible: bool = True,
        is_kept: bool = True,
        is_models: bool = False,
    ) -> None:
        """Records speech that began to be sent at `since`, and estimates when it will end."""
        call, playback, length = self.call, self.call.playback, speaking_length(text)
        if call.streams_sound:
            ends = max(self.now + _LATEST_SECONDS, playback.until) + length / _SLOWEST_RATE
            self._owes_mark = True
        else:
            ends = max(since, playback.until) + length / self.settings.speaking_rate
        playback.until, playback.silent_seconds = max(ends, self.now), 0
        if not call.streaming:
            to_say = quoted(text, call.language) if is_models else text
            playback.script.append(Speech(text=to_say, interruptible=interruptible))
        if text and is_kept and call.state == "live":
            transcribe(self.tx, call, "ringback", text)
            remember(self.tx, call, Said(turn=call.turn, speaker="ringback", text=text))

    def tell_model(self, text: str) -> None:
        """Adds text to the model's history as if the caller had said it."""
        remember(self.tx, self.call, Said(turn=self.call.turn, speaker="caller", text=text))

    def start_turn(self, text: str) -> None:
        """Begins a model turn on `text`. The handler has it run after the commit."""
        call = self.call
        call.turn += 1
        call.thinking_until, call.cut_off = self.now + THINKING_SECONDS, False
        call.awaited_job, self.starts_turn = None, True
        self.tell_model(text)
        note_unmet(self.tx, call, give_until=call.thinking_until)

    def resume_turn(self) -> None:
        """Begins a model turn that carries on with the request that was cut off."""
        self.start_turn("(You were cut off. Carry on with the caller's last request.)")

    def hang_up_after_speech(self, farewell: str) -> None:
        """Ends the call once the speech has played, unless the caller speaks first."""
        self.call.ending, self.call.farewell = "after_speech", farewell

    def hang_up(self, farewell: str) -> None:
        """Ends the call now with `farewell`, stopping any model turn."""
        self.call.ending, self.call.farewell, self.call.thinking_until = "now", farewell, None
        self.hangs_up = True

    def save(self) -> None:
        """Writes the changed call to the transaction, and renews its line or ends the call."""
        call = self.call
        if self._owes_mark:  # Silence, and a hang-up, are timed from the end of the speech.
            self._add_mark(Mark(at=call.playback.until))
        if call.state == "live":
            if call.ending == "after_speech" and not (call.streaming or call.playback.marks):
                self.hang_up(call.farewell)
            keep_line(self.tx, call)
        elif not call.thinking_until:
            self.tx.delete(History, call.key)
        if call != self._before:
            self.tx.put(call)
        if self.hangs_up and not call.streaming:
            end_call(self.tx, call.key)

    def play(self, voice: Voice | None, *, last: bool = True) -> None:
        """Sends the step's speech to the stream, and closes that if the call ends or leaves it.

        `last` is false while more of the same reply is still to come.
        """
        if voice and self.call.streams_sound:
            self._play_with_marks(voice)
        elif voice and self.speech:
            send_speech(voice, self.call, " ".join(self.speech) + ("" if last else " "), last=last)
        if voice and (self.hangs_up or self.leaves_stream):
            voice.hang_up()

    def _add_mark(self, mark: Mark) -> None:
        """Adds a playback mark, with a name if it must await a report of being played or sent."""
        if self.call.streams_sound:
            mark.awaits, self._owes_mark = new_nonce(), False
            self._marks.append((len(self.speech), mark.awaits))
        elif self.call.streaming and self.call.is_unordered:
            mark.awaits = self.unsent = self.unsent or new_nonce()
        self.call.playback.marks.append(mark)

    def _play_with_marks(self, voice: Voice) -> None:
        """Sends the speech to an audio stream, with each mark after the speech that it follows."""
        if self.clears or self.hangs_up:
            voice.clear()
        said = 0
        for position, name in self._marks:
            for text in self.speech[said:position]:
                send_speech(voice, self.call, f" {text} ", last=False)
            voice.mark(name)
            said = position
        if self.starts_turn:
            voice.expect_reply()
        if self.hangs_up:  # The TwiML that follows would say it in another voice.
            send_speech(voice, self.call, self.call.farewell, last=True)

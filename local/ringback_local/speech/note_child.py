"""The process that hears or speaks one voice message. It ends when its input closes."""

import os
import resource
import signal
import sys
import threading

from ringback_local.speech.models import Piper, Whisper
from ringback_local.speech.note_orders import BAD_NOTE, DONE, FAILED, Order
from ringback_runtime.channels.voice import BadNote
from ringback_runtime.errors import RingbackError

_NICENESS = 10  # A live call comes first.
_DECODING_SECONDS = 120


def main() -> None:
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would put the audio on disk.
    # A service manager signals every process, and the note would be lost as if to a crash.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    order = Order.model_validate_json(sys.stdin.buffer.readline())
    audio = sys.stdin.buffer.read(order.audio_bytes)
    threading.Thread(target=_end_with_input, daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # A library may print.
        answers.write(_answer(order, audio))
    os._exit(0)


def _end_with_input() -> None:
    os.read(0, 1)
    os._exit(1)


def _answer(order: Order, audio: bytes) -> bytes:
    try:
        return DONE + (_hear(order, audio) if order.work == "hear" else _speak(order))
    except RingbackError as error:
        return (BAD_NOTE if isinstance(error, BadNote) else FAILED) + str(error).encode()
    except Exception as error:  # Its message could quote what was said.
        return FAILED + f"my speech process hit {type(error).__name__}".encode()


# The libraries are imported only now: their threads inherit the priority, and a bad note is
# refused before any model is loaded.


def _hear(order: Order, audio: bytes) -> bytes:
    from ringback_local.speech.note_files import decode

    signal.alarm(_DECODING_SECONDS)  # It ends even a decoder that lets no other thread run.
    sound = decode(audio, order.audio_seconds)
    signal.alarm(order.seconds_allowed)
    from ringback_local.speech.note_words import words_in

    return words_in(sound, Whisper(order.model, order.shelf), order.hints).encode()


def _speak(order: Order) -> bytes:
    from ringback_local.speech.note_files import encode
    from ringback_local.speech.synthesis import Synthesiser

    signal.alarm(order.seconds_allowed)
    voice = Synthesiser(Piper(order.model, order.shelf))
    return encode(voice.say(order.text), voice.rate)


if __name__ == "__main__":
    main()

"""The child process that transcribes or speaks one voice message. It ends if its input closes."""

import os
import resource
import signal
import sys
import threading

from ringback_local.speech.models import Piper, Whisper
from ringback_local.speech.note_orders import BAD_NOTE, DONE, FAILED, NoteRequest
from ringback_runtime.channels.voice import BadNote
from ringback_runtime.errors import RingbackError

_NICENESS = 10  # A live call comes first.
_DECODING_SECONDS = 120


def main() -> None:
    """Reads one request and its audio from stdin, writes the reply to stdout, and exits."""
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would put the audio on disk.
    request = NoteRequest.model_validate_json(sys.stdin.buffer.readline())
    audio = sys.stdin.buffer.read(request.audio_bytes)
    threading.Thread(target=_end_with_input, daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # A library may print.
        answers.write(_answer(request, audio))
    os._exit(0)


def _end_with_input() -> None:
    """Blocks until stdin closes, and then ends the process."""
    os.read(0, 1)
    os._exit(1)


def _answer(request: NoteRequest, audio: bytes) -> bytes:
    """Carries out a request, and returns an outcome byte followed by the result or the error."""
    try:
        return DONE + (_hear(request, audio) if request.work == "hear" else _speak(request))
    except RingbackError as error:
        return (BAD_NOTE if isinstance(error, BadNote) else FAILED) + str(error).encode()
    except Exception as error:  # Its message could quote what was said.
        return FAILED + f"my speech process hit {type(error).__name__}".encode()


# The libraries are imported only now: their threads inherit the priority, and a bad note is
# refused before any model is loaded.


def _hear(request: NoteRequest, audio: bytes) -> bytes:
    """Decodes an audio file, and returns its transcript as UTF-8."""
    from ringback_local.speech.note_files import decode

    signal.alarm(_DECODING_SECONDS)  # It ends even a decoder that lets no other thread run.
    sound = decode(audio, request.audio_seconds)
    signal.alarm(request.seconds_allowed)
    from ringback_local.speech.note_words import words_in

    model = Whisper(request.models[request.language], request.shelf)
    return words_in(sound, model, request.language, request.hints).encode()


def _speak(request: NoteRequest) -> bytes:
    """Synthesises the request's text, and returns it as an Ogg Opus file."""
    from ringback_local.speech.note_files import encode
    from ringback_local.speech.synthesis import Voices

    signal.alarm(request.seconds_allowed)
    voices = Voices({each: Piper(name, request.shelf) for each, name in request.models.items()})
    return encode(voices.say(request.text), voices.rate)


if __name__ == "__main__":
    main()

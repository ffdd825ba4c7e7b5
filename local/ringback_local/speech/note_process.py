"""Transcribes and speaks voice messages, each in a process of its own that has no secrets.

So a hostile file cannot crash the server, and an idle server holds no model in memory. A note is
heard only in a sandbox, with a cap on its memory.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory

import psutil

from ringback_local.machine.installation import Installation
from ringback_local.processes.children import Child, OneAtATime
from ringback_local.sandbox.limits import Watchdog
from ringback_local.sandbox.spec import Sandbox
from ringback_local.speech.models import models_folder, pipers_for, whisper_for
from ringback_local.speech.note_orders import BAD_NOTE, DONE, FAILED, NoteRequest
from ringback_local.speech.note_sandbox import note_sandbox, require_sandbox, wrapper_for
from ringback_runtime.channels.voice import BadNote
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.text.languages import is_english, name_of

_HEARING_SECONDS, _SPEAKING_SECONDS = 15 * 60, 2 * 60
_LARGEST_ANSWER = 2 << 20
_STOPPING = "Ringback is stopping"
_ENVIRONMENT = {"LC_ALL": "C.UTF-8", "HF_HUB_OFFLINE": "1"}
_LOOK_SECONDS = 0.2
# A service manager signals every process, and the note would be lost as if to a crash.
_IGNORING_SIGTERM = ("/bin/sh", "-c", 'trap "" TERM; exec "$@"', "sh")


class NoteProcess:
    """Transcribes and speaks voice messages, starting a child process for each.

    Only one thread may use it, but any other may `stop` it.
    """

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._children = OneAtATime(
            f"{__package__}.note_child", _ENVIRONMENT, stdout=PIPE, stderr=DEVNULL
        )

    def require_hearing(self) -> None:
        """Raises unless this machine has the speech extra, the Whisper model and a sandbox."""
        whisper_for(self._settings).find()
        require_sandbox(self._installation)

    def transcribe(self, audio: bytes, seconds: float | None, hints: Sequence[str]) -> str:
        """Returns the words in a voice message. `hints` are words to expect in it."""
        settings = self._settings
        model = whisper_for(settings)
        request = NoteRequest(
            work="hear",
            language=settings.language,
            models={settings.language: model.name},
            shelf=model.shelf,
            seconds_allowed=_HEARING_SECONDS,
            hints=list(hints),
            audio_bytes=len(audio),
            audio_seconds=seconds,
        )
        with TemporaryDirectory(prefix="ringback-note-") as folder:
            sandbox = note_sandbox(self._installation, model.find(), Path(folder, "root").resolve())
            return self._carry_out(request, audio, sandbox).decode(errors="replace")

    def speak(self, text: str) -> bytes:
        """Returns `text` spoken aloud, as an Ogg Opus file."""
        settings = self._settings
        pipers = pipers_for(settings)
        if not (is_english(settings.language) or settings.language in pipers):
            raise RingbackError(f"no voice speaks {name_of(settings.language)}; set piper_voice")
        for piper in pipers.values():
            piper.find()
        request = NoteRequest(
            work="speak",
            language=settings.language,
            models={language: piper.name for language, piper in pipers.items()},
            shelf=models_folder(settings),
            seconds_allowed=_SPEAKING_SECONDS,
            text=text,
        )
        return self._carry_out(request, b"")

    def stop(self) -> None:
        """Ends any running child. The message that it had is transcribed after the next start."""
        self._children.stop()

    @property
    def _settings(self) -> Settings:
        return self._installation.context().settings

    def _carry_out(
        self, request: NoteRequest, audio: bytes, sandbox: Sandbox | None = None
    ) -> bytes:
        """Sends a request to a new child process, and returns its result or raises its error."""
        answer, status = b"", None
        wrapper = wrapper_for(self._installation, sandbox) if sandbox else []
        if (child := self._children.start([*_IGNORING_SIGTERM, *wrapper])) is None:
            raise Unavailable(_STOPPING)
        with (
            _capped(child, sandbox) if sandbox else nullcontext(),
            suppress(BrokenPipeError),
            child,
        ):
            assert child.stdin
            assert child.stdout
            deadline = threading.Timer(request.seconds_allowed, child.kill)
            deadline.start()
            try:
                # Its input stays open, since it ends when that closes.
                child.stdin.writelines([request.model_dump_json().encode(), b"\n", audio])
                child.stdin.flush()
                if len(answer := child.stdout.read(_LARGEST_ANSWER)) < _LARGEST_ANSWER:
                    status = child.wait()
            finally:
                deadline.cancel()
                child.kill()
        if self._children.is_stopped:
            raise Unavailable(_STOPPING)
        outcome, content = answer[:1], answer[1:]
        if status != 0 or outcome not in (DONE, BAD_NOTE, FAILED):
            raise RingbackError("my speech process crashed or took too long")
        if outcome != DONE:
            cause = content.decode(errors="replace")[:500]
            raise BadNote(cause) if outcome == BAD_NOTE else RingbackError(cause)
        return content


@contextmanager
def _capped(child: Child, sandbox: Sandbox) -> Iterator[None]:
    """Holds a child to its sandbox's limits during the block. Raises if it was killed for one."""
    watchdog, is_over = Watchdog(sandbox.memory_bytes, sandbox.processes), threading.Event()
    process = psutil.Process(child.pid)

    def watch() -> None:
        while not is_over.wait(_LOOK_SECONDS):
            with suppress(psutil.Error):
                watchdog.enforce([process, *process.children(recursive=True)])

    (watching := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        is_over.set()
        watching.join()
    if kills := watchdog.take():
        if any("memory" in each for each in kills):
            most = f"{sandbox.memory_bytes / 2**30:.1f} GB"
            raise BadNote(f"it needed more than the {most} of memory that I allow; record it again")
        raise RingbackError("my speech process had more threads than task_process_limit allows")

"""Fetches and loads the models in the background, so that no call or chat waits on a download."""

import logging
import os
import threading
import time
from typing import TYPE_CHECKING

from ringback_local.speech.models import Piper, Whisper, pipers_for, whisper_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings

if TYPE_CHECKING:
    from ringback_local.speech.loaded import Speech

log = logging.getLogger(__name__)

READY = "local speech is ready"

_WAIT_SECONDS = 10  # The caller hears ringing meanwhile, and Twilio gives up after 15.
_RETRY_SECONDS = 60

# Idle native threads spin, on cores that a waiting caller needs. Their libraries read these as they
# load. They are set here, and not on import, so that no command of the owner's inherits them.
_LESS_SPINNING = {
    "OPENBLAS_NUM_THREADS": "1",  # NumPy's would, from the spectrogram all through Whisper's run.
    "GOMP_SPINCOUNT": "3000",  # Whisper's would, while awaiting one of their own that has no core.
}


class _Loading(threading.Thread):
    """A thread that downloads and loads a call's models, and sets `speech` if it succeeds."""

    def __init__(self, whisper: Whisper, pipers: dict[str, Piper]) -> None:
        super().__init__(daemon=True)
        self.models = whisper, pipers
        self.speech: Speech | None = None
        self.retry_at = float("inf")

    def run(self) -> None:
        for name, value in _LESS_SPINNING.items():
            os.environ.setdefault(name, value)
        try:
            whisper, pipers = self.models
            for model in (whisper, *pipers.values()):
                model.fetch()
            from ringback_local.speech.loaded import Speech

            self.speech = Speech(*self.models)
            log.info(READY)
        except (RingbackError, OSError) as error:
            log.error("calls will take only keys, because %s", error)
        finally:
            if self.speech is None:
                self.retry_at = time.monotonic() + _RETRY_SECONDS


class Preloader:
    """Keeps the speech models that the settings name loaded, or loading in the background."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: _Loading | None = None

    def warm(self, settings: Settings) -> _Loading:
        """Starts loading the models that the settings name, if need be, and returns that thread.

        After a failure, it waits a minute before trying the same models again.
        """
        models = whisper_for(settings), pipers_for(settings)
        with self._lock:
            latest = self._latest
            if latest is None or latest.models != models or latest.retry_at <= time.monotonic():
                self._latest = latest = _Loading(*models)
                latest.start()
            return latest

    def await_speech(self, settings: Settings) -> "Speech | None":
        """Waits a few seconds for the models, and returns them, or None if they are not ready."""
        loading = self.warm(settings)
        loading.join(_WAIT_SECONDS)
        return loading.speech

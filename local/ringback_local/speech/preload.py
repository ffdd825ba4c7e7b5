"""Fetches and loads the models in the background, so that no call or chat waits on a download."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from ringback_local.speech.models import Piper, Whisper, piper_for, whisper_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings

if TYPE_CHECKING:
    from ringback_local.speech.loaded import Speech

log = logging.getLogger(__name__)

READY = "local speech is ready"

_PATIENCE_SECONDS = 10  # The caller hears ringing meanwhile, and Twilio gives up after 15.
_RETRY_SECONDS = 60


class _Loading(threading.Thread):
    def __init__(self, whisper: Whisper, piper: Piper) -> None:
        super().__init__(daemon=True)
        self.models = whisper, piper
        self.speech: Speech | None = None
        self.retry_at = float("inf")

    def run(self) -> None:
        try:
            for model in self.models:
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
    def __init__(self) -> None:
        self._choosing = threading.Lock()
        self._latest: _Loading | None = None

    def warm(self, settings: Settings) -> _Loading:
        models = whisper_for(settings), piper_for(settings)
        with self._choosing:
            latest = self._latest
            if latest is None or latest.models != models or latest.retry_at <= time.monotonic():
                self._latest = latest = _Loading(*models)
                latest.start()
            return latest

    def await_speech(self, settings: Settings) -> "Speech | None":
        loading = self.warm(settings)
        loading.join(_PATIENCE_SECONDS)
        return loading.speech

import pytest

from tests.support import speech_models
from tests.support.aloud import ListeningPhone


@pytest.fixture(autouse=True)
def _models():
    if not all(model.folder.is_dir() for model in speech_models.EVERY_MODEL):
        pytest.skip("run ./local/run test once, to fetch the speech models")


@pytest.fixture
def aloud(live):
    """Starts the real `serve` in `media` mode, and gives it a caller who speaks and listens."""

    def start(**settings):
        given = speech_models.SETTINGS | {"voice_mode": "media", "silence_seconds": 120}
        live.start(**given | {"key_pause_seconds": 2} | settings)
        live.server.await_speech()
        live.phone = ListeningPhone(live.server.wire)
        return live

    return start

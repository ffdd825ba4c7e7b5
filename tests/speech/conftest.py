import json
from pathlib import Path

import pytest

from tests.support import speech_models
from tests.support.aloud import ListeningPhone


@pytest.fixture(autouse=True)
def _models(speech_downloads):
    """Every test here may speak or listen."""


@pytest.fixture
def steady_models(tmp_path):
    """Settings under which Ringback says a text the same way each time."""
    voice = speech_models.RINGBACKS_VOICE.find()
    manner = json.loads(Path(f"{voice}.json").read_text())
    manner["inference"] |= {"noise_scale": 0, "noise_w": 0}
    (steady := tmp_path / voice.name).symlink_to(voice)
    Path(f"{steady}.json").write_text(json.dumps(manner))
    return speech_models.SETTINGS | {"piper_voice": steady}


@pytest.fixture
def aloud(live, steady_models):
    """Starts the real `serve` in `media` mode, and gives it a caller who speaks and listens."""

    def start(**settings):
        given = steady_models | {"voice_mode": "media", "silence_seconds": 120}
        live.environment |= speech_models.NO_SPINNING
        live.start(**given | {"key_pause_seconds": 2} | settings)
        live.server.await_speech()
        live.phone = ListeningPhone(live.server.wire)
        return live

    return start

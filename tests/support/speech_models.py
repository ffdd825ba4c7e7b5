"""The speech models of the tests and benchmarks, which `downloads.py` fetches."""

import sys
from pathlib import Path

from ringback_local.speech.models import Piper, Whisper

SHELF = Path(sys.prefix) / "speech-models"
WHISPER = Whisper("base.en", SHELF)
MULTILINGUAL_WHISPER = Whisper("base", SHELF)
RINGBACKS_VOICE = Piper("en_US-ljspeech-medium", SHELF)
CALLERS_VOICES = (Piper("en_US-john-medium", SHELF), Piper("en_GB-cori-high", SHELF))
EVERY_MODEL = (WHISPER, MULTILINGUAL_WHISPER, RINGBACKS_VOICE, *CALLERS_VOICES)

SETTINGS = {"whisper_model": str(WHISPER.folder), "piper_voice": str(RINGBACKS_VOICE.folder)}

NO_SPINNING = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}
"""Variables that keep numpy's and Whisper's idle threads off the cores that other tests need."""

"""Getting the models, and what the commands say of them."""

import hashlib
import multiprocessing
import os
import shutil
import signal
import wave

import pytest
from faster_whisper import decode_audio

from ringback_local.commands.doctor.features import check_language
from ringback_local.demo.fakes.loopback import LoopbackServer
from ringback_local.speech.models import Piper, models_folder, models_for, pipers_for, whisper_for
from ringback_local.speech.sound import RATE
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.remote_changes import tuned
from ringback_runtime.settings.speech import PIPER_REVISION
from ringback_runtime.settings.validation import validated
from tests.support import speech_models
from tests.support.aloud import contains, recogniser
from tests.support.live import as_variables
from tests.support.speech_models import CALLERS_VOICES, RINGBACKS_VOICE, WHISPER

pytestmark = pytest.mark.slow


class Hub(LoopbackServer):
    """Has one voice, at one revision."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = type(
            "WithHead", (self.RequestHandlerClass,), {"do_HEAD": self.RequestHandlerClass.do_GET}
        )
        self.credentials = []

    def answer(self, exchange):
        self.credentials.append(exchange.headers.get("Authorization"))
        folder, _, name = exchange.path.rpartition("/")
        known = f"/rhasspy/piper-voices/resolve/{PIPER_REVISION}/en/en_US/ljspeech/medium"
        body = (RINGBACKS_VOICE.folder / name).read_bytes() if folder == known else b""
        exchange.send_response(200 if body else 404)
        exchange.send_header("X-Repo-Commit", PIPER_REVISION)
        exchange.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        exchange.send_header("Content-Length", str(len(body)))
        exchange.end_headers()
        exchange.wfile.write(body if exchange.command == "GET" else b"")


@pytest.fixture
def hub(terminal):
    with Hub() as running:
        terminal.environment |= {"HF_ENDPOINT": running.url, "HF_TOKEN": "hf_the_owners"}
        terminal.environment["RINGBACK_WHISPER_MODEL"] = str(WHISPER.folder)
        yield running


def test_a_model_is_downloaded_once_at_its_pinned_revision(terminal, hub):
    assert "speech.install" in terminal.checks()["speech"][1]
    assert "en_US-ljspeech-medium speaks" in terminal.output("speech.install")
    assert set(hub.credentials) == {None}
    hub.credentials.clear()
    terminal.output("speech.install")
    assert hub.credentials == []


def test_a_failed_download_names_the_model_and_leaves_nothing(terminal, hub):
    terminal.environment["RINGBACK_PIPER_VOICE"] = "en_US-nobody-low"
    assert "cannot download en_US-nobody-low" in terminal.failure("speech.install")
    assert list(models_folder(Home(terminal.environment).settings()).iterdir()) == []


def test_a_download_clears_away_what_a_killed_one_left(tmp_path):
    class Killable(Piper):
        def _build(self, scratch, draft):
            for name in ("voice.onnx", "voice.onnx.json"):
                (draft / name).touch()
            if os.getpid() != tester:
                os.kill(os.getpid(), signal.SIGKILL)

    tester, model = os.getpid(), Killable("en_US-plum-low", tmp_path / "shelf")
    (killed := multiprocessing.get_context("fork").Process(target=model.fetch)).start()
    killed.join()
    assert [each.name[0] for each in model.shelf.iterdir()] == ["."]
    model.fetch()
    assert list(model.shelf.iterdir()) == [model.folder]


def test_doctor_fails_a_media_mode_whose_model_is_damaged(terminal, tmp_path):
    voice = shutil.copytree(RINGBACKS_VOICE.folder, tmp_path / "voice")
    next(voice.glob("*.onnx")).write_bytes(b"cut short")
    given = speech_models.SETTINGS | {"voice_mode": "media", "piper_voice": voice}
    terminal.environment |= as_variables(given)
    assert terminal.checks()["speech"] == ("fail", f"the model in {voice} is damaged")


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("whisper_model", " Small ", "small"),
        ("whisper_model", "openai/whisper-tiny.en", "tiny"),
        ("whisper_model", "/opt/models/large/", "/opt/models/large"),
        ("piper_voice", "EN_gb-cori-HIGH.onnx", "en_GB-cori-high"),
    ],
)
def test_a_model_is_named_as_people_type_it(name, typed, meant):
    assert getattr(validated({name: typed}), name) == meant


@pytest.mark.parametrize("name", ["whisper_model", "piper_voice"])
@pytest.mark.parametrize("typed", ["huge", "../models", "en_US-../x-low"])
def test_any_other_name_is_refused(name, typed):
    with pytest.raises(RingbackError, match=f"{name}.*or a folder's full path"):
        validated({name: typed})


def test_a_folder_that_is_no_model_says_what_it_lacks(tmp_path):
    settings = validated({"whisper_model": str(tmp_path), "piper_voice": str(tmp_path)})
    with pytest.raises(RingbackError, match=r"has no model\.bin"):
        whisper_for(settings).fetch()
    with pytest.raises(RingbackError, match=r"needs one \.onnx file"):
        pipers_for(settings)["en"].fetch()


def test_only_the_owner_can_choose_media_and_not_for_aws(terminal):
    with pytest.raises(RingbackError, match="must be relay or gather"):
        tuned(validated({}), "voice_mode", "media")
    with pytest.raises(RingbackError, match="only at the terminal"):
        tuned(validated({"voice_mode": "media"}), "voice_mode", "relay")
    terminal.output("config.set", "voice_mode", "--value", "media")
    assert "set voice_mode to relay or gather" in terminal.failure("deploy")


def test_the_demo_writes_its_calls_as_16_bit_wav(terminal, orchard, steady_models):
    assert "cannot write" in terminal.failure("demo", "--audio", "no/such/folder/call.wav")
    terminal.environment |= as_variables(steady_models) | {"HF_HUB_OFFLINE": "1"}
    terminal.environment |= speech_models.NO_SPINNING
    (shelf := models_folder(Home(terminal.environment).settings())).mkdir(parents=True)
    (shelf / CALLERS_VOICES[0].folder.name).symlink_to(CALLERS_VOICES[0].folder)
    assert "The test passes in a fresh clone" in terminal.output("demo", "--audio", "call.wav")
    with wave.open(str(terminal.home / "call.wav")) as recording:
        assert (recording.getsampwidth(), recording.getnchannels()) == (2, 1)
    sound = decode_audio(str(terminal.home / "call.wav"))
    opening, ending = map(recogniser().transcribe, (sound[: 20 * RATE], sound[-20 * RATE :]))
    assert contains(opening, "Ringback here")
    assert contains(opening, "fix the failing test")
    assert contains(ending, "the fix is pushed")


@pytest.mark.parametrize(
    ("given", "names", "calls"),
    [
        ({}, ["base.en", "en_US-ljspeech-medium"], "en"),
        (
            {"language": "en-GB", "piper_voice": "en_GB-cori-high"},
            ["base.en", "en_GB-cori-high"],
            "en-GB",
        ),
        (
            {"language": "de", "whisper_model": "small.en"},
            ["small", "en_US-ljspeech-medium", "de_DE-thorsten-medium"],
            "de",
        ),
        (
            {"language": "de", "piper_voice": "en_GB-cori-high"},
            ["base", "en_GB-cori-high", "de_DE-thorsten-medium"],
            "de",
        ),
        (
            {"language": "hi", "piper_voice": "hi_IN-rohan-medium"},
            ["base", "en_US-ljspeech-medium", "hi_IN-rohan-medium"],
            "hi",
        ),
        ({"language": "hi"}, ["base", "en_US-ljspeech-medium"], "en"),
    ],
)
def test_the_language_chooses_the_models(given, names, calls):
    settings = validated(given | {"voice_mode": "media"})
    assert [model.name for model in models_for(settings)] == names
    assert settings.call_language == calls
    assert check_language(settings)[0] == ("ok" if calls == settings.language else "warn")

"""Ringback's `media` mode beside Pipecat: the same sound, models and scripted model server.

Both are rung over a real socket, at the pace of a real line, and take turns request by request.
"""

import json
import os
import platform
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import jiwer

from ringback_local.demo.environment import PIN, Server, demo_environment
from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.demo.fakes.wire import PUBLIC_URL, LoopbackWire
from ringback_local.machine.installation import Installation
from ringback_local.speech.recognition import THREADS
from ringback_runtime.channels.twilio import MEDIA_PATH
from ringback_runtime.settings.schema import Project
from tests.support import speech_models
from tests.support.aloud import HINTS, PROJECTS, ListeningPhone, words
from tests.support.live import as_variables
from tests.support.media_stream import WatchedStream
from tests.support.requests_aloud import REQUESTS
from tests.support.scripted_model import ScriptedModel
from tests.support.twilio_api import TwilioApi
from tests.support.waiting import eventually

TARGET_RATIO, TARGET_BARGE_IN_MS = 0.65, 300
PAUSE_SECONDS = 0.6
REPLY = "Nothing is running just now, so I can start on that. Shall I go ahead?"
PIPECAT = "pipecat-ai[websocket,whisper,piper,silero,anthropic]==1.15.0"
TURNS = 25


class TimingModel(ScriptedModel):
    """Gives every request the one reply, and notes when it came and with what words."""

    def __init__(self):
        super().__init__()
        self.asked = []

    def answer(self, exchange):
        request = json.loads(exchange.body)
        content = request["messages"][-1]["content"]
        texts = [content] if isinstance(content, str) else [each["text"] for each in content]
        self.asked.append((time.perf_counter(), texts[-1]))
        self.voice("", REPLY)
        exchange.body = json.dumps(request | {"tools": [{}]})  # With none, it is an aside.
        super().answer(exchange)


@dataclass
class Subject:
    stream: WatchedStream
    model: TimingModel
    reply_ms: list = field(default_factory=list)
    barge_in_ms: list = field(default_factory=list)
    heard: list = field(default_factory=list)
    cut_offs: int = 0

    def take(self, whole, paused):
        """The request is made on a quiet line, and then again, with a pause, over its reply."""
        asked, _, ended, replied = self._ask(whole)
        self.reply_ms.append((replied - ended) * 1000)
        self.heard.append(" ".join(text for _, text in asked))
        asked, began, ended, _ = self._ask(paused)
        self.barge_in_ms.append((self._first("clear", began) - began) * 1000)
        self.cut_offs += len(asked) > 1 or asked[0][0] < ended

    def _ask(self, sound):
        before, began = len(self.model.asked), time.perf_counter()
        self.stream.say(sound)
        ended = self.stream.finished_saying_at
        # No sound counts before the model has been asked. A filler would come 1.5 s after that.
        replied = self._first("media", _awaited(self.model.asked, lambda at, _: at > ended))
        time.sleep(0.7)
        return self.model.asked[before:], began, ended, replied

    def _first(self, event, since):
        return _awaited(self.stream.events, lambda at, name: name == event and at > since)


def _awaited(events, is_wanted):
    """It looks seldom, to leave the cores free. Each event has its own time."""
    give_up_at = time.monotonic() + 30
    while not (times := [at for at, what in events[-2000:] if is_wanted(at, what)]):
        assert time.monotonic() < give_up_at, "there was no answer"
        time.sleep(0.2)
    return times[0]


@contextmanager
def ringback(folder):
    with TwilioApi() as twilio, TimingModel() as model:
        staged = demo_environment(
            folder, os.environ["PATH"], twilio_url=twilio.url, model_url=model.url
        )
        staged |= as_variables(
            speech_models.SETTINGS | {"voice_mode": "media", "silence_seconds": 120}
        )
        installation = Installation(staged)
        for name in PROJECTS:
            installation.home.set_project(name, Project(path=folder / name))
        with Server(staged) as server:
            server.await_speech()
            call = ListeningPhone(server.wire, speed=1).dial()
            call.press(f"{PIN}#")
            call.hear("What would you like done")
            yield Subject(call.stream, model)
            call.hang_up()


@contextmanager
def pipecat(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener, TimingModel() as model:
        given = {
            "socket": listener.fileno(),
            "whisper": str(speech_models.WHISPER.find()),
            "voice": str(speech_models.RINGBACKS_VOICE.find()),
            "hints": f"{', '.join(HINTS)}.",
            "model": model.url,
            "key": API_KEY,
        }
        command = [pipecats_python(), Path(__file__).with_name("pipecat_bot.py"), json.dumps(given)]
        alone = {"HOME": str(folder), "HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1"}
        # Its Whisper gets as many threads as Ringback's, since more than the cores would slow it.
        alone |= {"LOGURU_LEVEL": "ERROR", "OMP_NUM_THREADS": str(THREADS)}
        with subprocess.Popen(command, env=alone, pass_fds=[listener.fileno()]) as bot:
            try:
                wire = LoopbackWire(listener.getsockname()[1])
                eventually(lambda: wire.deliver(f"{PUBLIC_URL}/", {}, b""))
                stream = WatchedStream(wire.connect(PUBLIC_URL + MEDIA_PATH), "CA0", {}, speed=1)
                time.sleep(10)  # It loads its models as the call begins.
                yield Subject(stream, model)
                stream.hang_up()
            finally:
                bot.kill()


def pipecats_python():
    home = Path(sys.prefix) / "pipecat"
    if not (home / "installed").exists():
        print("Installing Pipecat into an environment of its own, once...", flush=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", PIPECAT, "uvicorn"], check=True)
        (home / "installed").touch()
    return home / "bin/python"


def measure(requests):
    pipecats_python()
    sounds = [(each.whole(), each.with_pause(PAUSE_SECONDS)) for each in requests]
    with (
        tempfile.TemporaryDirectory() as folder,
        ringback(Path(folder)) as ours,
        pipecat(folder) as theirs,
    ):
        for subject in (ours, theirs):
            Subject(subject.stream, subject.model).take(*sounds[-1])  # To warm up.
        for pair in sounds:
            for subject in (ours, theirs):
                subject.take(*pair)
    return ours, theirs


def main(turns=TURNS):
    requests = REQUESTS[: int(turns)]
    ours, theirs = subjects = measure(requests)
    said = [words(each.text) for each in requests]

    def errors(subject):
        found = jiwer.process_words(said, [words(each) for each in subject.heard])
        return found.substitutions + found.deletions + found.insertions

    rows = {
        "end of speech to reply, median ms": lambda each: statistics.median(each.reply_ms),
        "  quickest": lambda each: min(each.reply_ms),
        "  slowest": lambda each: max(each.reply_ms),
        f"word errors, of {sum(len(each.split()) for each in said)}": errors,
        f"cut-offs at a {PAUSE_SECONDS} s pause": lambda each: each.cut_offs,
        "barge-in to clear, median ms": lambda each: statistics.median(each.barge_in_ms),
        "  slowest barge-in": lambda each: max(each.barge_in_ms),
    }
    print(f"{len(requests)} spoken requests against a scripted model")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(f"{'':36}{'Ringback':>10}{'Pipecat':>10}")
    for name, figure in rows.items():
        print(f"{name:36}" + "".join(f"{figure(each):10.0f}" for each in subjects))
    ratio = statistics.median(ours.reply_ms) / statistics.median(theirs.reply_ms)
    targets = {
        f"{TARGET_RATIO} times Pipecat's median or less ({ratio:.2f})": ratio <= TARGET_RATIO,
        "no more word errors": errors(ours) <= errors(theirs),
        "no more cut-offs": ours.cut_offs <= theirs.cut_offs,
        f"every barge-in within {TARGET_BARGE_IN_MS} ms": max(ours.barge_in_ms)
        <= TARGET_BARGE_IN_MS,
    }
    for target, is_met in targets.items():
        print(f"Target: {target}. {'Met' if is_met else 'Missed'}.")
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])

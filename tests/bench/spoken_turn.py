"""Ringback's `media` mode beside Pipecat: the same sound, models and scripted model server.

Both are rung over a real socket, at the pace of a real line, and take turns request by request.
Its arguments are how many requests to make, and the model's times to its first word, in ms.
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
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

import jiwer

from ringback_local.demo.environment import PIN, Server, demo_environment
from ringback_local.demo.fakes.scripted_model import API_KEY, texts_of
from ringback_local.demo.fakes.wire import PUBLIC_URL, LoopbackWire
from ringback_local.machine.installation import Installation
from ringback_local.speech.recognition import THREADS
from ringback_runtime.channels.twilio import MEDIA_PATH
from ringback_runtime.settings.schema import Project
from tests.bench import figures
from tests.support import speech_models
from tests.support.aloud import HINTS, PROJECTS, ListeningPhone, words
from tests.support.live import as_variables
from tests.support.media_stream import WatchedStream
from tests.support.requests_aloud import REQUESTS
from tests.support.scripted_model import ScriptedModel
from tests.support.twilio_api import TwilioApi
from tests.support.waiting import eventually

TARGET_RATIO, TARGET_BARGE_IN_MS = 0.5, 300
MODEL_MS = 500
"""The time to the model's first word at which the ratio is judged."""
PAUSE_SECONDS = 0.6
REPLY = "Nothing is running just now, so I can start on that. Shall I go ahead?"
PIPECAT = "pipecat-ai[websocket,whisper,piper,silero,anthropic]==1.15.0"
TURNS = 25


class TimingModel(ScriptedModel):
    """Gives every request the one reply, and notes when it came and the caller's words in it."""

    def __init__(self):
        super().__init__()
        self.asked = []
        self.first_word_ms = 0

    def answer(self, exchange):
        request = json.loads(exchange.body)
        callers = (each for each in request["messages"] if each["role"] == "user")
        self.asked.append((time.perf_counter(), [t for each in callers for t in texts_of(each)]))
        time.sleep(self.first_word_ms / 1000)
        self.voice("", REPLY)
        exchange.body = json.dumps(request | {"tools": [{}]})  # With none, it is an aside.
        super().answer(exchange)


@dataclass
class Subject:
    stream: WatchedStream
    model: TimingModel
    reply_ms: dict = field(default_factory=lambda: defaultdict(list))
    barge_in_ms: list = field(default_factory=list)
    heard: list = field(default_factory=list)
    cut_offs: int = 0
    talked_over: int = 0
    unused_requests: int = 0

    def await_quiet(self):
        eventually(lambda: not self.stream.is_playing)

    def ask(self, sound, first_word_ms):
        """Makes a request on a quiet line, and times the reply."""
        self.model.first_word_ms = first_word_ms
        turns, _, ended, replied = self._say(sound)
        self.reply_ms[first_word_ms].append((replied - ended) * 1000)
        return " ".join(turns)

    def ask_again(self, sound):
        """Makes a request, with a pause in it, over the reply to the last."""
        turns, began, ended, _ = self._say(sound)
        cleared = self._first("clear", began)
        self.barge_in_ms.append((cleared - began) * 1000)
        has_spoken = self._first("media", cleared) < ended
        self.talked_over += has_spoken
        self.cut_offs += has_spoken or len(turns) > 1

    def _say(self, sound):
        """Returns the turns that this was taken for, and when it began, ended and was answered."""
        before, began = len(self.model.asked), time.perf_counter()
        self.stream.say(sound)
        ended = self.stream.finished_saying_at
        # No sound counts before the model's first word. A filler would come a second after that.
        # The request itself may come just before the end of a word that trails off.
        asked_at = _awaited(self.model.asked, lambda at, _: at > ended - 0.3)
        replied = self._first("media", asked_at + self.model.first_word_ms / 1000)
        time.sleep(0.7)
        *earlier, last = [texts for _, texts in self.model.asked[before:]]
        # A request that was only a guess leaves nothing in the history of the next.
        kept = [texts[-1] for texts in earlier if texts[-1] in last[-len(earlier) - 2 : -1]]
        self.unused_requests += len(earlier)
        return [*kept, last[-1]], began, ended, replied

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


def measure(requests, delays):
    pipecats_python()
    sounds = [(each.whole(), each.with_pause(PAUSE_SECONDS)) for each in requests]
    with (
        tempfile.TemporaryDirectory() as folder,
        ringback(Path(folder)) as ours,
        pipecat(folder) as theirs,
    ):
        for subject in (ours, theirs):
            Subject(subject.stream, subject.model).ask(sounds[-1][0], 0)  # To warm up.
        for whole, paused in sounds:
            for delay, subject in product(delays, (ours, theirs)):
                subject.await_quiet()
                heard = subject.ask(whole, delay)
                if delay == delays[-1]:
                    subject.heard.append(heard)
                    subject.ask_again(paused)
    return ours, theirs


def main(turns=TURNS, *delays):
    delays = [int(each) for each in delays] or [0, MODEL_MS]
    requests = REQUESTS[: int(turns)]
    ours, theirs = subjects = measure(requests, delays)
    said = [words(each.text) for each in requests]

    def errors(subject):
        found = jiwer.process_words(said, [words(each) for each in subject.heard])
        return found.substitutions + found.deletions + found.insertions

    def reply_ms(summary, delay, subject):
        return summary(subject.reply_ms[delay])

    summaries = {"median": statistics.median, "quickest": min, "slowest": max}
    rows = {
        f"ms to reply, {delay} ms model, {name}": partial(reply_ms, summary, delay)
        for delay, (name, summary) in product(delays, summaries.items())
    } | {
        f"word errors, of {sum(len(each.split()) for each in said)}": errors,
        f"cut-offs at a {PAUSE_SECONDS} s pause": lambda each: each.cut_offs,
        "  with a reply said into it": lambda each: each.talked_over,
        "requests whose reply was dropped": lambda each: each.unused_requests,
        "barge-in to clear, median ms": lambda each: statistics.median(each.barge_in_ms),
        "  slowest barge-in": lambda each: max(each.barge_in_ms),
    }
    print(f"{len(requests)} spoken requests against a scripted model")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(f"{'':36}{'Ringback':>10}{'Pipecat':>10}")
    for name, figure in rows.items():
        print(f"{name:36}" + "".join(f"{figure(each):10.0f}" for each in subjects))
    targets = {}
    for delay in delays:
        ratio = figures.ratio(ours.reply_ms[delay], theirs.reply_ms[delay])
        print(f"With a {delay} ms model, Ringback takes {ratio:.2f} times Pipecat's median.")
        if delay == MODEL_MS:
            targets[f"{TARGET_RATIO} times or less with a {delay} ms model"] = ratio <= TARGET_RATIO
    targets |= {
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

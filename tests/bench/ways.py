"""The ways in which an owner reaches Ringback.

Each `ask` gives the milliseconds from the owner's request until they have the answer, which must
match a pattern.
"""

import json
import re
import secrets
import shlex
import subprocess
import time
from itertools import count

from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.access.browsers import invite
from ringback_runtime.delivery.rate_limits import Pace
from tests.bench.figures import milliseconds
from tests.bench.staging import TimedWire
from tests.support.api import TOKEN
from tests.support.scripted_model import tool_results
from tests.support.terminal import RINGBACK

PATIENCE_SECONDS, POLL_SECONDS = 90, 0.002


def matches(pattern, text):
    return re.search(pattern, text, re.IGNORECASE)


def until(pattern, read, wait=time.sleep):
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not (found := matches(pattern, text := read())):
        assert time.monotonic() < give_up_at, f"expected {pattern!r}, but got {text!r}"
        wait(POLL_SECONDS)
    return found


class Chat:
    """Telegram, until it has the reply. Its limit of a message a second is lifted."""

    def __init__(self, live, chat):
        self.context, self.chat = live.installation.context(), chat
        chat.service.is_too_fast = lambda _: False

    def ask(self, words, answer):
        def lift_limit(tx):
            for key in tx.keys(Pace, limit=10, after=None):
                tx.delete(Pace, key)

        def exchange(earlier):
            self.chat.say(words)
            until(answer, lambda: "\n".join(each.text for each in self.chat.messages[earlier:]))

        self.context.transact(lift_limit)
        return milliseconds(exchange, len(self.chat.messages))


class Page:
    """The requests that a browser makes: for `/`, for a screen such as `#tasks`, or in the chat."""

    def __init__(self, live):
        self.wire, self.known = TimedWire(live.server.port), {"is_watching": True, "after": 0}
        self.headers = {"host": PUBLIC_URL.split("/")[2], "origin": PUBLIC_URL}
        self.headers["content-type"] = "application/json"
        token = live.installation.context().transact(invite)
        key = json.loads(self._post("sign-in", token=token))["key"]
        cookie = self.wire.headers["set-cookie"].partition(";")[0]
        self.headers |= {"cookie": cookie, "x-ringback-key": key}

    def _post(self, operation, **body):
        path = f"/page/{operation}"
        status, text = self.wire.request("POST", path, self.headers, json.dumps(body))
        assert status == 200, text
        return text

    def _load(self, answer):
        """Fetches the page, and then one by one each file that it or its scripts name."""
        paths, texts = ["/"], []
        for path in paths:
            status, text = self.wire.request("GET", path, {"host": self.headers["host"]})
            assert status == 200, path
            texts.append(text)
            named = {f"/page/{name}" for name in re.findall(r'/([\w-]+\.(?:js|css|svg))"', text)}
            paths += named.difference(paths)
        assert matches(answer, texts[0])

    def _news(self, **known):
        pulse = json.loads(self._post("pulse", **self.known | known))
        after = max([self.known["after"], *(each["number"] for each in pulse["lines"])])
        self.known |= {"stamp": pulse["stamp"], "after": after}
        return ["".join(span["text"] for span in each["body"]) for each in pulse["lines"]]

    def ask(self, words, answer):
        def exchange(lines):
            self._post("say", id=secrets.token_hex(8), text=words)
            while not any(matches(answer, each) for each in lines if each != words):
                assert time.monotonic() < give_up_at, f"expected {answer!r}, but got {lines}"
                lines += self._news()

        if words == "/":
            return milliseconds(self._load, answer)
        if words.startswith("#"):
            screen, _, body = words[1:].partition(" ")
            assert matches(answer, text := self._post(screen, **json.loads(body or "{}"))), text
            return self.wire.took
        while self._news(stamp=""):  # Whatever came before.
            pass
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        return milliseconds(exchange, [])


class Api:
    """A `GET` of a path, or a `POST` of the JSON after it. A new task is followed to its end."""

    def __init__(self, live):
        self.wire = TimedWire(live.server.port)
        self.headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}

    def ask(self, words, answer):
        def exchange(path, _, body):
            status, text = self.wire.request("POST" if body else "GET", path, self.headers, body)
            if status == 201:
                path, after = f"{path}/{json.loads(text)['id']}", 0
                while text := self.wire.request(
                    "GET", f"{path}/events?after={after}", self.headers
                )[1]:
                    after = [after, *re.findall(r"(?m)^id: (\d+)", text)][-1]
                _, text = self.wire.request("GET", path, self.headers)
            assert matches(answer, text), text

        return milliseconds(exchange, *words.partition(" "))


class Call:
    """A relay call, until the answer is sent to be spoken. `words` are an action and its JSON.

    The voice model uses the action at once, and says what it found. An action that takes a key is
    timed from the key.
    """

    def __init__(self, live):
        self.live, self.call, self.numbers = live, None, count(1000)

    def ask(self, words, answer):
        def say_what_was_found(request):
            found = matches(answer, "".join(tool_results(request)[-1:]))
            return f"{found[0]}." if found else "Right."

        def exchange(act, given, pattern):
            earlier = len(self.call.everything_said)
            act(given)
            until(pattern, lambda: self.call.everything_said[earlier:], self.call.wait)

        self.call = self.call or self.live.call_with_pin()
        action, _, arguments = words.partition(" ")
        cue, use = f"request {next(self.numbers):x}", Use(action, json.loads(arguments or "{}"))
        self.live.model.voice(cue, use, say_what_was_found)
        took = milliseconds(exchange, self.call.say, cue, f"{answer}|press (1|one) to")
        if matches("press (1|one) to", self.call.hear("")):
            self.call.wait(0.3)
            took = milliseconds(exchange, self.call.press, "1", answer)
            self.call.hear("")
        return took

    def hang_up(self):
        if self.call:
            self.call.hang_up()
            self.call = None


class Shell:
    """A command in the project's folder, from its start to its exit. It may begin `NAME=value`."""

    program = ()

    def __init__(self, live):
        self.live = live

    def ask(self, words, answer):
        words = shlex.split(words)
        variables = dict([words.pop(0).split("=")] if "=" in words[0] else [])
        given = {"cwd": self.live.orchard.path, "env": self.live.environment | variables}
        began = time.perf_counter()
        ended = subprocess.run([*self.program, *words], capture_output=True, input=b"", **given)
        took = (time.perf_counter() - began) * 1000
        said = ended.stdout.decode(errors="replace")
        assert said or not ended.returncode, ended  # A scan that finds something exits with 1.
        assert matches(answer, said), ended
        return took


class Terminal(Shell):
    program = (RINGBACK,)

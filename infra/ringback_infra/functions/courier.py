"""The function that does what no request waits for, when a queue or the schedule wakes it.

Stands where a machine has its speech models, to say that a function has none.
"""

import logging
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn, Protocol

from ringback_handlers import routes
from ringback_handlers.background import LOOPS, tend_voice
from ringback_handlers.events import Frame, NotAdmitted
from ringback_infra.aws import Json
from ringback_infra.functions.alarms import wake_at
from ringback_infra.functions.host import LambdaHost, this_host
from ringback_infra.functions.lock import run_alone
from ringback_infra.functions.sqs_batch import consume
from ringback_runtime.calls.lines import open_sockets
from ringback_runtime.chat.batches.batch import Batch
from ringback_runtime.chat.batches.downloads import fetch_due
from ringback_runtime.context import Context
from ringback_runtime.delivery.courier import send_posts
from ringback_runtime.delivery.posts import Post
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Topic

log = logging.getLogger(__name__)

_LONGEST_NAP_SECONDS = 2
_SWEPT = (
    *(Topic.TIMERS, Topic.OUTBOX, Topic.CALLS, Topic.BATCHES),
    *(Topic.POSTS, Topic.FILES, Topic.VOICE, Topic.MEMORY),
)


class Speechless:
    def require_hearing(self) -> NoReturn:
        raise RingbackError(
            "on AWS, speech needs a worker to hold this bot's connection;"
            " set telegram_mode to poll, or set slack_app_token, and deploy again"
        )

    def transcribe(self, audio: bytes, seconds: float | None, hints: Sequence[str]) -> NoReturn:
        self.require_hearing()

    def speak(self, text: str) -> NoReturn:
        self.require_hearing()


class Invocation(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...


def handle(event: Json, invocation: Invocation) -> Json:
    host = this_host()

    def take(message: Json) -> None:
        context = host.context()
        until = context.clock.time() + invocation.get_remaining_time_in_millis() / 1000
        _Courier(host, context, until).take(message)

    if "Records" in event:
        return consume(event, take)
    for topic in _SWEPT:
        try:
            take({"topic": topic})
        except Exception:
            log.exception("the sweep of %s failed", topic)
    return {}


@dataclass(frozen=True)
class _Courier:
    host: LambdaHost
    context: Context
    until: float

    def take(self, message: Json) -> None:
        if connection := message.get("admitting"):
            if connection not in open_sockets(self.context.read()):
                self.host.close(connection)
            return
        clock, topic = self.context.clock, Topic(message["topic"])
        clock.sleep(min(max(message.get("at", 0) - clock.time(), 0), _LONGEST_NAP_SECONDS))
        wake_at(self.context, self.host.deployment.queues, topic, self._run(topic))

    def _run(self, topic: Topic) -> float | None:
        def wake_others(topics: Collection[Topic]) -> None:
            """A job goes on until nothing is due, so it need not wake itself."""
            self.context.wake(set(topics) - {topic})

        context = replace(self.context, wake=wake_others)
        match topic:
            case Topic.CALLS:
                return self._tick_sockets()
            case Topic.POSTS:
                due = (LOOPS[topic](context), self._send_posts(context))
                return min(filter(None, due), default=None)
            case Topic.FILES if next(context.read().scan(Batch, "fetching"), None):
                return self._alone(topic, partial(fetch_due, context, self._bots))
            case Topic.FILES:
                return None
            case Topic.VOICE:  # The machine that holds a bot's connection hears for it.
                bots = context.settings.bots
                unheld = [name for name, bot in bots.items() if not bot.holds_connection]
                return tend_voice(context, Speechless(), unheld)
        return LOOPS[topic](context)

    def _tick_sockets(self) -> float | None:
        due = []
        for connection in open_sockets(self.context.read()):
            if self.host.is_open(connection):  # Or speech that nobody heard would count as heard.
                with suppress(NotAdmitted):
                    due.append(
                        routes.handle_frame(Frame(connection, None), self.context, self.host)
                    )
        return min(due, default=None)

    def _send_posts(self, context: Context) -> float | None:
        def send(bot: str) -> float | None:
            if next(context.read().scan(Post, bot), None) is None:
                return None
            return self._alone(f"posts:{bot}", partial(send_posts, context, bot))

        with ThreadPoolExecutor() as pool:
            return min(filter(None, pool.map(send, self._bots)), default=None)

    def _alone(self, name: str, job: Callable[[], float | None]) -> float | None:
        return run_alone(self.context, name, job, until=self.until)

    @property
    def _bots(self) -> list[str]:
        return [name for name, bot in self.context.settings.bots.items() if not bot.is_on_loopback]

"""The Lambda function for background work, such as firing timers and sending posts.

It is woken by its SQS queue, and by a schedule that sweeps every topic each minute.
"""

import logging
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

from ringback_handlers import routes
from ringback_handlers.background import LOOPS, run_voice_loop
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
from ringback_runtime.delivery.courier import Lane, send_posts
from ringback_runtime.delivery.posts import Post
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Topic

log = logging.getLogger(__name__)

_LONGEST_SLEEP_SECONDS = 2
_SWEPT = (
    *(Topic.TIMERS, Topic.OUTBOX, Topic.CALLS, Topic.BATCHES),
    *(Topic.POSTS, Topic.PUSHES, Topic.FILES, Topic.VOICE, Topic.READINGS, Topic.MEMORY),
)


class _NoSpeech:
    """Takes the place of the speech models in Lambda, which has none: every method raises."""

    def require_hearing(self) -> NoReturn:
        """Raises an error that tells the owner how to have a worker handle voice messages."""
        raise RingbackError(
            "on AWS, speech needs a worker to hold this bot's connection;"
            " set telegram_mode to poll, or set slack_app_token, and deploy again"
        )

    def transcribe(self, audio: bytes, seconds: float | None, hints: Sequence[str]) -> NoReturn:
        """Always raises, because Lambda has no speech models."""
        self.require_hearing()

    def speak(self, text: str) -> NoReturn:
        """Always raises, because Lambda has no speech models."""
        self.require_hearing()


def handle(event: Json, _invocation: object) -> Json:
    """Lambda's entry point: handles a batch of queued messages, or else sweeps every topic."""
    host = this_host()

    def take(message: Json) -> None:
        """Handles one message, with a fresh context."""
        _Courier(host, host.context()).take(message)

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
    """Does the background work that one message asks for."""

    host: LambdaHost
    context: Context

    def take(self, message: Json) -> None:
        """Runs the work for a message's topic, and schedules the next wake-up.

        An `admitting` message instead closes that socket if it has not been admitted to a call.
        """
        if connection := message.get("admitting"):
            if connection not in open_sockets(self.context.read()):
                self.host.close(connection)
            return
        clock, topic = self.context.clock, Topic(message["topic"])
        clock.sleep(min(max(message.get("at", 0) - clock.time(), 0), _LONGEST_SLEEP_SECONDS))
        wake_at(self.context, self.host.deployment.queues, topic, self._run(topic))

    def _run(self, topic: Topic) -> float | None:
        """Does the work that is due for a topic, and returns the time when more will be due."""

        def wake_others(topics: Collection[Topic]) -> None:
            """Wakes every topic but this one, whose loop goes on until nothing is due anyway."""
            self.context.wake(set(topics) - {topic})

        context = replace(self.context, wake=wake_others)
        match topic:
            case Topic.CALLS:
                return self._tick_sockets()
            case Topic.POSTS:
                due = (LOOPS[topic](context), self._send_posts(context))
                return min(filter(None, due), default=None)
            case Topic.FILES if next(context.read().scan(Batch, "fetching"), None):
                return run_alone(self.context, topic, partial(fetch_due, context, self._bots))
            case Topic.FILES:
                return None
            case Topic.VOICE:  # The machine that holds a bot's connection hears for it.
                bots = context.settings.bots
                unheld = [name for name, bot in bots.items() if not bot.holds_connection]
                return run_voice_loop(context, _NoSpeech(), unheld)
        return LOOPS[topic](context)

    def _tick_sockets(self) -> float | None:
        """Sends a tick to each open socket's handler, and returns the time of the next tick."""
        due = []
        for connection in open_sockets(self.context.read()):
            if self.host.is_open(connection):  # Or speech that nobody heard would count as heard.
                with suppress(NotAdmitted):
                    due.append(
                        routes.handle_frame(Frame(connection, None), self.context, self.host)
                    )
        return min(due, default=None)

    def _send_posts(self, context: Context) -> float | None:
        """Sends each bot's waiting posts in parallel, and returns the time when more are due."""

        def send(bot: str) -> float | None:
            """Sends one bot's waiting posts, each lane under a lock of its own.

            While this invocation makes edits, another can therefore send a new message.
            """
            due = [
                run_alone(self.context, f"{lane}:{bot}", partial(send_posts, context, bot, [lane]))
                for lane in Lane
                if lane in map(Lane.of, context.read().skim(Post, bot))
            ]
            return min(filter(None, due), default=None)

        with ThreadPoolExecutor() as pool:
            return min(filter(None, pool.map(send, self._bots)), default=None)

    @property
    def _bots(self) -> list[str]:
        """Returns the names of the bots that Lambda can reach, which is those not on loopback."""
        return [name for name, bot in self.context.settings.bots.items() if not bot.is_on_loopback]

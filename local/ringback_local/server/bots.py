"""Gives each bot a courier and a listener of its own, so that none waits on another."""

from collections.abc import Callable, Container
from functools import partial

from ringback_local.listeners.runner import ListenerRunner
from ringback_local.listeners.table import LISTENERS
from ringback_local.machine.installation import Installation
from ringback_local.server.loop_thread import LoopThread
from ringback_runtime.context import Context
from ringback_runtime.delivery.courier import Lane, send_posts
from ringback_runtime.delivery.posts import Post
from ringback_runtime.store.records import Topic

_LOOK_SECONDS = 2
_LAST_POSTS_SECONDS = 3


class Bots:
    """Starts and stops the threads that send each bot's posts and listen for its messages."""

    def __init__(
        self, installation: Installation, held: Callable[[], Container[str]] | None = None
    ) -> None:
        """Starts the loop that wakes couriers. `look` starts the couriers and listeners.

        In a deployment, `held` returns the bots that are this machine's. Lambda has the rest.
        """
        self._installation = installation
        self._held = held
        self._couriers: dict[tuple[str, Lane], LoopThread] = {}
        self._listeners: dict[str, ListenerRunner] = {}
        self._waker = LoopThread(installation, Topic.POSTS, self._wake_couriers)

    def look(self, context: Context) -> float:
        """Starts and stops threads to match the settings, and returns when to look again.

        A new bot or token therefore needs no restart.
        """
        bots = {name: bot for name, bot in context.settings.bots.items() if self._is_ours(name)}
        for name, listener in list(self._listeners.items()):
            if name not in bots or bots[name].configuration != listener.bot.configuration:
                self._listeners.pop(name).close()
        for name, bot in bots.items():
            for lane in Lane if self._held is None or bot.is_on_loopback else ():
                if (name, lane) not in self._couriers:
                    loop = partial(self._send_posts, name=name, lane=lane)
                    courier = LoopThread(self._installation, f"{name} {lane} courier", loop)
                    self._couriers[name, lane] = courier
            if name not in self._listeners and bot.provider in LISTENERS:
                self._listeners[name] = ListenerRunner(
                    self._installation, bot, LISTENERS[bot.provider]
                )
        return context.clock.time() + _LOOK_SECONDS

    def stop(self) -> None:
        """Stops the listeners, and gives each courier a few seconds to send its last posts."""
        self._waker.stop()
        for listener in self._listeners.values():
            listener.close()
        for courier in self._couriers.values():
            courier.finish(_LAST_POSTS_SECONDS)

    def _wake_couriers(self, context: Context) -> None:
        """Wakes each courier that has posts to send.

        The others are left asleep, since they would only compete for the interpreter.
        """
        for (name, _), courier in list(self._couriers.items()):
            if context.store.page(Post.kind, name, limit=1, after=None, descending=False).keys:
                courier.wake()

    def _send_posts(self, context: Context, name: str, lane: Lane) -> float | None:
        """Sends one lane's posts, if this machine holds the bot, and returns when to run again."""
        return send_posts(context, name, [lane]) if self._is_ours(name) else None

    def _is_ours(self, name: str) -> bool:
        """Returns whether this machine holds the bot, as it always does under `serve`."""
        return self._held is None or name in self._held()

"""Gives each bot a courier and a listener of its own, so that none waits on another."""

from collections.abc import Callable, Container
from functools import partial

from ringback_local.listeners.runner import ListenerRunner
from ringback_local.listeners.table import LISTENERS
from ringback_local.machine.installation import Installation
from ringback_local.server.loop_thread import LoopThread
from ringback_runtime.context import Context
from ringback_runtime.delivery.courier import send_posts
from ringback_runtime.delivery.posts import Post
from ringback_runtime.store.records import Topic

_LOOK_SECONDS = 2
_LAST_POSTS_SECONDS = 3


class Bots:
    def __init__(
        self, installation: Installation, held: Callable[[], Container[str]] | None = None
    ) -> None:
        """In a deployment, `held` gives the bots that are this machine's. Lambda has the rest."""
        self._installation = installation
        self._held = held
        self._couriers: dict[str, LoopThread] = {}
        self._stations: dict[str, ListenerRunner] = {}
        self._sorting = LoopThread(installation, Topic.POSTS, self._wake_couriers)

    def look(self, context: Context) -> float:
        """Follows the settings, so a new bot or token needs no restart."""
        bots = {name: bot for name, bot in context.settings.bots.items() if self._is_ours(name)}
        for name, station in list(self._stations.items()):
            if name not in bots or bots[name].configuration != station.bot.configuration:
                self._stations.pop(name).close()
        for name, bot in bots.items():
            if name not in self._couriers and (self._held is None or bot.is_on_loopback):
                job = partial(self._send_posts, name=name)
                self._couriers[name] = LoopThread(self._installation, f"{name} courier", job)
            if name not in self._stations and bot.provider in LISTENERS:
                self._stations[name] = ListenerRunner(
                    self._installation, bot, LISTENERS[bot.provider]
                )
        return context.clock.time() + _LOOK_SECONDS

    def stop(self) -> None:
        self._sorting.stop()
        for station in self._stations.values():
            station.close()
        for courier in self._couriers.values():
            courier.finish(_LAST_POSTS_SECONDS)

    def _wake_couriers(self, context: Context) -> None:
        """Only those with posts, since the others would take turns at the interpreter."""
        for name, courier in list(self._couriers.items()):
            if context.store.page(Post.kind, name, limit=1, after=None, descending=False).keys:
                courier.wake()

    def _send_posts(self, context: Context, name: str) -> float | None:
        return send_posts(context, name) if self._is_ours(name) else None

    def _is_ours(self, name: str) -> bool:
        return self._held is None or name in self._held()

"""This machine's place in a deployment: what it offers, and the wake-ups that it is sent."""

import logging
import secrets
import threading
from functools import partial

from ringback_infra.deployment import Deployment
from ringback_local.cloud import machine_name
from ringback_local.installation import Installation
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import create_file
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.machines import ONLINE_SECONDS, Machine, announce, offers_in, sign_off

log = logging.getLogger(__name__)

_ANNOUNCE_SECONDS = ONLINE_SECONDS / 3
_RETRY_SECONDS = 5


class Membership:
    def __init__(self, installation: Installation, deployment: Deployment) -> None:
        self.name = machine_name(installation.latest.settings)
        self._installation = installation
        self._queues = deployment.queues
        create_file(path := installation.data_dir / "installation", secrets.token_hex(8))
        self._identity = path.read_text()
        self._taken = self._offered = Machine(installation=self._identity, projects=[])
        self._announce_at = 0.0

    def join(self) -> None:
        self._queues.open_for(self.name)
        self.keep_up(self._installation.context())

    def keep_up(self, context: Context) -> None:
        """Call often. It writes only when the offer has changed, or is about to lapse."""
        offer, now = self._offer(context), context.clock.time()
        if offer != self._offered or now >= self._announce_at:
            self._taken = context.transact(partial(announce, name=self.name, offer=offer))
            self._offered, self._announce_at = offer, now + _ANNOUNCE_SECONDS
            self._installation.wakeups.wake(Topic.WORKER)  # None is sent while it is offline.

    def leave(self) -> None:
        context = self._installation.context()
        context.transact(partial(sign_off, name=self.name, installation=self._identity))

    def held_bots(self) -> list[str]:
        is_online = self._taken.online_until > self._installation.latest.clock.time()
        return self._taken.bots if is_online else []

    def pass_on_wakeups(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            if not self._installation.context().settings.public_url:  # It has been taken down.
                stopping.wait(_RETRY_SECONDS)
                continue
            try:
                self._installation.wakeups.wake_all(self._queues.wait_as(self.name))
            except Unavailable as error:
                log.warning("cannot wait for work, so it may start late: %s", error)
                stopping.wait(_RETRY_SECONDS)

    def _offer(self, context: Context) -> Machine:
        """Only a bot whose credential is in this machine's own files."""
        settings = context.settings
        try:
            own = self._installation.home.settings().bots
        except (RingbackError, OSError):  # A bad edit, which the log has already told of.
            return self._offered
        bots = [
            name
            for name, bot in settings.bots.items()
            if bot.holds_connection and name in own and own[name].holds_connection
        ]
        return Machine(
            installation=self._identity,
            projects=list(settings.projects),
            offers=offers_in(settings),
            agents=settings.agent_names,
            bots=bots,
        )

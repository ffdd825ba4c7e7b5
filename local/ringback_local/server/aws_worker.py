"""Runs `worker`: all that a deployment needs of a machine, over outbound connections only."""

import logging
import secrets
import threading
from contextlib import ExitStack
from functools import partial

from ringback_handlers.background import BackgroundLoop, run_voice_loop
from ringback_infra.deployment import Deployment
from ringback_local.agents.orphans import end_orphans
from ringback_local.desk.bridge import Bridge
from ringback_local.machine.cloud import machine_name, remember_deployment
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import sole_use_of, stop_signal
from ringback_local.server.bots import Bots
from ringback_local.server.loop_thread import LoopThread
from ringback_local.server.restart import Restarter
from ringback_local.speech.note_process import NoteProcess
from ringback_local.worker.copy_cleanup import recover_changes
from ringback_local.worker.housekeeping import keep_house
from ringback_local.worker.worker import Worker, take_up_leftovers
from ringback_runtime.chat.batches.downloads import fetch_due
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import WEB
from ringback_runtime.settings.private_files import create_file
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.machines import (
    ANNOUNCE_SECONDS,
    Machine,
    announce,
    offers_in,
    projects_gone,
    sign_off,
)
from ringback_runtime.text.logs import logging_failure

log = logging.getLogger(__name__)

_LOOK_SECONDS = 2
_RETRY_SECONDS = 5


def work(installation: Installation) -> None:
    """Joins the deployment, and runs its tasks, jobs and bots until stopped or restarted."""
    assert installation.deployment
    if not installation.latest.settings.public_url:
        raise RingbackError("the deployment has been taken down; run: ringback deploy")
    installation.start_logging()
    stopping = stop_signal()
    with logging_failure(), sole_use_of(installation.data_dir), ExitStack() as stack:
        end_orphans(installation.data_dir)
        membership = _Membership(installation, installation.deployment)
        membership.join()
        stack.callback(membership.leave)
        remember_deployment(installation.home, installation.deployment)
        recover_changes(installation)
        take_up_leftovers(installation.context(), membership.name)
        restarter = Restarter(installation, stopping, membership.name)
        worker = Worker(installation, membership.name, restart=restarter.prepare)
        bots = Bots(installation, membership.held_bots)
        speech = NoteProcess(installation)
        stack.callback(bots.stop)
        stack.callback(worker.stop)
        loops: dict[Topic, BackgroundLoop] = {
            Topic.WORKER: partial(restarter.look, worker.look),
            Topic.BOTS: bots.look,
            Topic.HOUSEKEEPING: partial(keep_house, installation, membership.name),
            Topic.FILES: partial(_fetch, membership),
            Topic.VOICE: lambda context: run_voice_loop(
                context, speech, [*membership.held_bots(), WEB]
            ),
            Topic.TIMERS: partial(_keep_up, membership),
        }
        for topic, loop in loops.items():
            membership.threads[topic] = LoopThread(installation, topic, loop)
            stack.callback(membership.threads[topic].stop)
        stack.callback(speech.stop)
        stack.callback(Bridge(installation, membership.name).stop)
        threading.Thread(target=membership.pass_on_wakeups, args=(stopping,), daemon=True).start()
        projects = ", ".join(installation.latest.settings.projects) or "no projects"
        log.info("online as %s, with %s", membership.name, projects)
        if not restarter.is_up:
            restarter.come_up()
        stopping.await_signal()
    log.info("stopped")
    restarter.start_again()


class _Membership:
    """Tells a deployment what this machine offers, and receives the wake-ups that it sends."""

    def __init__(self, installation: Installation, deployment: Deployment) -> None:
        self.name = machine_name(installation.latest.settings)
        self.threads: dict[Topic, LoopThread] = {}
        """The machine's background loops, once they have started."""
        self._installation = installation
        self._queues = deployment.queues
        path = installation.data_dir / "installation"
        create_file(path, secrets.token_hex(8))
        self._identity = path.read_text()
        self._accepted = self._offered = Machine(installation=self._identity, projects=[])
        self._announce_at = 0.0

    def join(self) -> None:
        """Opens this machine's queue of wake-ups, and announces that it is online."""
        self._queues.open_for(self.name)
        self.keep_up(self._installation.context())

    def keep_up(self, context: Context) -> None:
        """Announces this machine again, if its offer has changed or is about to lapse.

        Call it often, since otherwise it writes nothing.
        """
        offer, now = self._offer(context), context.clock.time()
        if offer != self._offered or now >= self._announce_at:
            self._accepted = context.transact(partial(announce, name=self.name, offer=offer))
            self._offered, self._announce_at = offer, now + ANNOUNCE_SECONDS
            self._installation.wakeups.wake(Topic.WORKER)  # None is sent while it is offline.

    def leave(self) -> None:
        """Tells the deployment that this machine is offline."""
        context = self._installation.context()
        context.transact(partial(sign_off, name=self.name, installation=self._identity))

    def held_bots(self) -> list[str]:
        """Returns the bots whose connections this machine is to hold. Offline, it has none."""
        is_online = self._accepted.online_until > self._installation.latest.clock.time()
        return self._accepted.bots if is_online else []

    def pass_on_wakeups(self, stopping: threading.Event) -> None:
        """Passes wake-ups from this machine's queue in AWS to its own loops, until stopped."""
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
        """Returns the projects, agents and bots that this machine offers the deployment.

        A bot is offered only if its credential is in this machine's own files.
        """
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
        worker = self.threads.get(Topic.WORKER)
        return Machine(
            installation=self._identity,
            projects=list(settings.projects),
            offers=offers_in(settings),
            agents=settings.agent_names,
            bots=bots,
            has_projects_folder=settings.projects_folder is not None,
            gone=projects_gone(settings),
            is_stuck=worker is not None and worker.is_stuck,
        )


def _keep_up(membership: _Membership, context: Context) -> float:
    """Keeps this machine announced as online, and returns when to run again."""
    membership.keep_up(context)
    return context.clock.time() + _LOOK_SECONDS


def _fetch(membership: _Membership, context: Context) -> float | None:
    """Downloads due attachments for this machine's bots whose service only it can reach.

    Returns when to run again, or None.
    """
    bots, held = context.settings.bots, membership.held_bots()
    ours = [name for name, bot in bots.items() if bot.is_on_loopback and name in held]
    return fetch_due(context, ours) if ours else None

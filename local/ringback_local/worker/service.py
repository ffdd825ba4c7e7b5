"""The `worker` command: all that a deployment needs of a machine, over outbound connections."""

import logging
import threading
from contextlib import ExitStack
from functools import partial

from ringback_handlers.background import BackgroundLoop, tend_voice
from ringback_local.agents.strays import end_strays
from ringback_local.cloud import remember_deployment
from ringback_local.desk.bridge import Bridge
from ringback_local.housekeeping import keep_house
from ringback_local.installation import Installation
from ringback_local.server.bots import Bots
from ringback_local.server.loops import Loop
from ringback_local.server.restarting import Restarter
from ringback_local.server.running import sole_use_of, stop_signal
from ringback_local.speech.note_process import NoteProcess
from ringback_local.worker.membership import Membership
from ringback_local.worker.upkeep import recover_changes
from ringback_local.worker.worker import Worker, interrupt_leftovers
from ringback_runtime.chat.batches.downloads import fetch_due
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Topic
from ringback_runtime.text.logs import logging_failure

log = logging.getLogger(__name__)

_LOOK_SECONDS = 2


def work(installation: Installation) -> None:
    assert installation.deployment
    if not installation.latest.settings.public_url:
        raise RingbackError("the deployment has been taken down; run: ringback deploy")
    installation.start_logging()
    stopping = stop_signal()
    with logging_failure(), sole_use_of(installation.data_dir), ExitStack() as stack:
        end_strays(installation.data_dir)
        membership = Membership(installation, installation.deployment)
        membership.join()
        stack.callback(membership.leave)
        remember_deployment(installation.home, installation.deployment)
        recover_changes(installation)
        interrupt_leftovers(installation.context(), membership.name)
        restarter = Restarter(installation, stopping, membership.name)
        worker = Worker(installation, membership.name, restart=restarter.prepare)
        bots = Bots(installation, membership.held_bots)
        speech = NoteProcess(installation.context)
        stack.callback(bots.stop)
        stack.callback(worker.stop)
        jobs: dict[Topic, BackgroundLoop] = {
            Topic.WORKER: partial(restarter.look, worker.look),
            Topic.BOTS: bots.look,
            Topic.HOUSEKEEPING: partial(keep_house, installation, membership.name),
            Topic.FILES: partial(_fetch, membership),
            Topic.VOICE: lambda context: tend_voice(context, speech, membership.held_bots()),
            Topic.TIMERS: partial(_keep_up, membership),
        }
        for topic, job in jobs.items():
            stack.callback(Loop(installation, topic, job).stop)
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


def _keep_up(membership: Membership, context: Context) -> float:
    membership.keep_up(context)
    return context.clock.time() + _LOOK_SECONDS


def _fetch(membership: Membership, context: Context) -> float | None:
    bots, held = context.settings.bots, membership.held_bots()
    ours = [name for name, bot in bots.items() if bot.is_on_loopback and name in held]
    return fetch_due(context, ours) if ours else None

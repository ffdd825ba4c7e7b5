"""Runs `serve`: it starts every part of the server, keeps it running, and stops it in order."""

import errno
import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

from ringback_handlers.background import LOOPS, BackgroundLoop, run_voice_loop
from ringback_local.agents.orphans import end_orphans
from ringback_local.desk.bridge import Bridge
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import sole_use_of, stop_signal
from ringback_local.server.allocator import return_freed_memory, share_one_arena
from ringback_local.server.bots import Bots
from ringback_local.server.heartbeat import as_beat
from ringback_local.server.loop_thread import LoopThread
from ringback_local.server.model_process import ModelProcess, forget_and_learn
from ringback_local.server.restart import Restarter
from ringback_local.server.web_process import WebProcess
from ringback_local.speech.note_process import NoteProcess
from ringback_local.tunnels.keeper import Tunnel
from ringback_local.worker.copy_cleanup import recover_changes
from ringback_local.worker.housekeeping import keep_house
from ringback_local.worker.worker import Worker, take_up_leftovers
from ringback_runtime import old_pin
from ringback_runtime.context import Context
from ringback_runtime.delivery.post_outcomes import mark_post_unknown
from ringback_runtime.delivery.posts import Post
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.tasks.stalls import WATCHED, note_stuck
from ringback_runtime.text.logs import logging_failure

log = logging.getLogger(__name__)

_PORT_PATIENCE_SECONDS = 5  # After a kill, the last web server takes a moment to notice.
_CRASH_LOOP_SECONDS = 5
_CHECK_SECONDS = 3
_BACKLOG = 2048  # A connection that does not fit is tried again only a second later.


def serve(
    installation: Installation, web: WebProcess, welcome: Callable[[], None] | None = None
) -> None:
    """Runs the web server, the tunnel and the background loops until stopped or restarted.

    `welcome` is called once the page can be reached.
    """
    share_one_arena()
    installation.start_logging()
    stopping = stop_signal()
    with logging_failure(), sole_use_of(installation.data_dir):
        restarter = Restarter(installation, stopping)
        name = installation.context().settings.tunnel
        tunnel = Tunnel(installation, name) if name else None
        with closing(_listen(installation)) as listener, _leading_to(listener, tunnel):
            end_orphans(installation.data_dir)
            recover_changes(installation)
            recover(installation.context())
            with _background_work(installation, restarter) as loops:
                _announce(installation.context())
                if welcome:
                    waiting = (installation, restarter, welcome)
                    threading.Thread(target=_welcome_once_up, args=waiting, daemon=True).start()
                _keep_web_server_up(installation, web, listener, stopping, restarter, loops)
    log.info("stopped")
    restarter.start_again()


def recover(context: Context) -> None:
    """Clears up the tasks and posts that the last server left in progress, and rings if owed.

    Only one server uses this data, so whatever is in progress died with the last one.
    """
    old_pin.end_what_it_earned(context)
    take_up_leftovers(context)
    context.transact(partial(note_stuck, loops=()))
    view = context.read()
    for post in [each for bot in context.settings.bots for each in view.scan(Post, bot)]:
        context.transact(partial(mark_post_unknown, key=post.key))
    context.transact(lambda tx: set_timer(tx, Due.RING, "", tx.now))


def _listen(installation: Installation) -> socket.socket:
    """Binds the server's port, waiting a few seconds if it is in use, and returns the socket."""
    settings = installation.context().settings
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    give_up_at = time.monotonic() + _PORT_PATIENCE_SECONDS
    while True:
        try:
            return socket.create_server(
                (settings.host, settings.port), family=family, backlog=_BACKLOG
            )
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > give_up_at:
                address = f"{settings.host}:{settings.port}"
                cause = str(error.strerror).partition(" (")[0]
                raise RingbackError(
                    f"cannot listen on {address}: {cause}; set host or port"
                ) from None
        time.sleep(0.1)


def _leading_to(listener: socket.socket, tunnel: Tunnel | None) -> AbstractContextManager[None]:
    """Returns a context manager that keeps the tunnel, if there is one, open to the listener."""
    return tunnel.leading_to(f"http://{_local_address(listener)}") if tunnel else nullcontext()


@contextmanager
def _background_work(
    installation: Installation, restarter: Restarter
) -> Iterator[dict[Topic, LoopThread]]:
    """Runs the worker, the bots, the background loops and the desk's socket during the block.

    They stop in reverse order, so that a chat still hears that its task was cut short.
    """
    worker, bots = Worker(installation, restart=restarter.prepare), Bots(installation)
    loops: dict[Topic, BackgroundLoop] = {**LOOPS, Topic.BOTS: bots.look}
    loops[Topic.WORKER] = partial(restarter.look, worker.look)
    loops[Topic.HOUSEKEEPING] = partial(keep_house, installation, None)
    speech = NoteProcess(installation)
    loops[Topic.VOICE] = partial(run_voice_loop, speech=speech)
    memory, reader = (ModelProcess(installation, each) for each in (Topic.MEMORY, Topic.READINGS))
    loops[Topic.MEMORY], loops[Topic.READINGS] = partial(forget_and_learn, memory), reader.look
    pusher = ModelProcess(installation, Topic.PUSHES)
    loops[Topic.PUSHES] = pusher.look
    threads = {}
    with ExitStack() as stack:
        stack.callback(bots.stop)
        stack.callback(worker.stop)
        for topic, loop in loops.items():
            threads[topic] = LoopThread(installation, topic, loop)
            stack.callback(threads[topic].stop)
        stack.callback(speech.stop)
        stack.callback(memory.stop)
        stack.callback(reader.stop)
        stack.callback(pusher.stop)
        stack.callback(Bridge(installation).stop)
        yield threads


def _keep_web_server_up(
    installation: Installation,
    web: WebProcess,
    listener: socket.socket,
    stopping: threading.Event,
    restarter: Restarter,
    loops: Mapping[Topic, LoopThread],
) -> None:
    """Runs the web server's processes until `stopping` is set, and replaces any that dies."""
    settings, checked_at = installation.context().settings, time.monotonic()
    # With `media`, each would hold its own copy of the speech models.
    more = 0 if settings.voice_mode == "media" else settings.web_workers - 1
    webs = [web, *(WebProcess(installation.environment) for _ in range(more))]
    try:
        _make_push_key(installation)
        for each in webs:
            each.serve_on(listener)
        while not stopping.wait(0.1):
            for number, each in enumerate(webs):
                if each.exit_status() is not None:
                    webs[number] = _replacement_for(each, installation, listener)
            if not restarter.is_up and _answers(listener):
                restarter.come_up()
            if time.monotonic() > checked_at + _CHECK_SECONDS:
                checked_at = time.monotonic()
                beat = as_beat([topic for topic in WATCHED if loops[topic].is_stuck])
                for each in webs:
                    each.send_beat(beat)
                _require_own_data(installation)
                return_freed_memory()
    finally:
        for each in webs:
            each.stop()
        for each in webs:
            each.exit_status(waits=True)


def _make_push_key(installation: Installation) -> None:
    """Saves a new `push_key` if there is none. Ringback serves without one if that fails."""
    try:
        installation.home.make_push_key()
    except (RingbackError, OSError) as error:
        log.warning("the page cannot send notifications until push_key is set: %s", error)


def _replacement_for(
    dead: WebProcess, installation: Installation, listener: socket.socket
) -> WebProcess:
    """Starts a web process in place of one that has exited. Raises if that one could not start."""
    dead.stop()
    status = dead.exit_status()
    if time.monotonic() - dead.started_at < _CRASH_LOOP_SECONDS:
        if status != -signal.SIGKILL:  # That is from outside, so it may well start.
            raise RingbackError("the web server will not start; its error is above")
        time.sleep(1)  # A lack of memory would kill it again and again.
    log.error("the web server exited with %s, and is being restarted", status)
    web = WebProcess(installation.environment)
    web.serve_on(listener)
    return web


def _require_own_data(installation: Installation) -> None:
    """Raises if a later release has migrated the store.

    This release could then not even record a lockdown, so it must stop.
    """
    with suppress(Unavailable):
        installation.store.commit([])


def _welcome_once_up(
    installation: Installation, restarter: Restarter, welcome: Callable[[], None]
) -> None:
    """Waits until the server and any tunnel are up, and then calls `welcome`."""

    def is_reachable() -> bool:
        settings = installation.context().settings
        return restarter.is_up and bool(settings.public_url or not settings.tunnel)

    while not is_reachable():
        time.sleep(0.1)
    try:
        welcome()
    except RingbackError as error:
        log.warning("there is no sign-in link, because %s", error)


def _local_address(listener: socket.socket) -> str:
    """Returns the `host:port` at which this machine can connect to the listening socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _answers(listener: socket.socket) -> bool:
    """Returns whether the web server answers `/health` on this socket."""
    web = HTTPConnection(_local_address(listener), timeout=1)
    with suppress(OSError, HTTPException), closing(web):
        web.request("GET", "/health")
        return web.getresponse().status == HTTPStatus.OK
    return False


def _announce(context: Context) -> None:
    """Logs the address being served, and whether the phone is off or has no PIN."""
    settings = context.settings
    log.info("listening on %s:%s", settings.host, settings.port)
    if (missing := settings.missing_for_phone) and not settings.awaits_tunnel:
        level = logging.WARNING if settings.wants_phone else logging.INFO
        log.log(level, "the phone is off until these are set: %s", ", ".join(missing))
    elif context.pin.source is None:
        log.warning("no PIN is set: run setup, or ring Ringback and choose one when it rings back")

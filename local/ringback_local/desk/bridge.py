"""Serves the socket that hooks talk to.

Through it a prompt can be raised or withdrawn, and news of a session passed on. Nothing is granted.
"""

import logging
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from pydantic import ValidationError

from ringback_local.desk.approval import ON_SCREEN, STOPPED, Relay
from ringback_local.desk.events import PERMISSION_DIALOG, Event
from ringback_local.desk.hook import LARGEST_MESSAGE
from ringback_local.desk.install import socket_path
from ringback_local.desk.news import News
from ringback_local.desk.programs import CODEX, NEW_TURN
from ringback_local.machine.installation import Installation
from ringback_local.machine.wakeups import owners_socket
from ringback_local.processes.readiness import is_readable
from ringback_runtime.approvals.desk import withdraw_leftovers
from ringback_runtime.store.interface import Unavailable

log = logging.getLogger(__name__)

_MOST_PROMPTS = 20
_READING_SECONDS = 1
_STOPPING_SECONDS = 0.25


class Bridge:
    """Listens on the hooks' Unix socket, and relays each prompt on a thread of its own.

    Create it only while holding the data folder's lock, since it replaces any socket it finds.
    """

    def __init__(self, installation: Installation, machine: str | None = None) -> None:
        self._installation = installation
        self._machine = machine
        self._relays: dict[Relay, threading.Thread] = {}
        self._news = News(installation, machine)
        self._news_thread = ThreadPoolExecutor(1, "desk-news")  # So that no prompt waits for it.
        self._is_stopping = False
        withdraw_leftovers(installation.context(), machine)
        self._listener = _listen(installation)
        self._thread = threading.Thread(target=self._serve, name="desk", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stops listening, ends every relay, and waits for their threads."""
        socket_path(self._installation).unlink(missing_ok=True)
        self._is_stopping = True
        self._thread.join()
        self._listener.close()
        for relay in self._relays:
            relay.end(STOPPED)
        for thread in self._relays.values():
            thread.join()
        self._news_thread.shutdown()

    def _serve(self) -> None:
        """Takes the hooks' events one at a time, until stopped.

        They are taken in order, so that news of one tool call cannot withdraw a later one like it.
        """
        while not self._is_stopping:
            if not is_readable(self._listener, _STOPPING_SECONDS):
                continue
            try:
                self._take_event()
            except (OSError, ValidationError) as error:
                log.warning("a hook's message was dropped: %s", type(error).__name__)
            except Exception:
                log.exception("a hook's message could not be handled")

    def _take_event(self) -> None:
        """Reads one hook's event, and starts a relay for it or takes it as news."""
        with ExitStack() as held:
            hook = held.enter_context(self._listener.accept()[0])
            event = Event.model_validate_json(_read_line(hook))
            self._relays = {each: t for each, t in self._relays.items() if t.is_alive()}
            if not event.is_prompt:
                self._take_news(event, hook)
            elif not event.is_scripted and len(self._relays) < _MOST_PROMPTS:
                relay = Relay(self._installation, self._machine, event, hook)
                thread = threading.Thread(
                    target=self._see_through, args=(relay, hook), name="prompt"
                )
                thread.start()
                self._relays[relay] = thread
                held.pop_all()

    def _take_news(self, event: Event, hook: socket.socket) -> None:
        """Ends the relays that an event shows answered, and passes on what it says of a turn."""
        for relay in self._relays:
            if event.shows_answered(relay.prompt):
                relay.end(ON_SCREEN)
        is_relayed = event.notification_type == PERMISSION_DIALOG and any(
            each.prompt.session_id == event.session_id for each in self._relays
        )
        if event.hook_event_name == NEW_TURN and not event.agent_id:
            self._news_thread.submit(_logged, partial(self._news.update, event, hook.dup()))
        elif event.ends_turn or (event.awaits_input and not is_relayed):
            self._news_thread.submit(_logged, partial(self._news.report, event))

    def _see_through(self, relay: Relay, hook: socket.socket) -> None:
        """Runs a relay to its end, closes the hook's socket, and logs any error."""
        with hook:
            _logged(relay.see_through)
        if relay.was_kept_on_screen and relay.prompt.source is CODEX:  # It sends no notification.
            self._news_thread.submit(_logged, partial(self._news.report, relay.prompt))


def _listen(installation: Installation) -> socket.socket:
    """Binds the socket that hooks connect to, replacing any old one, and returns it."""
    installation.wakeups.prepare_directory()
    path = socket_path(installation)
    path.unlink(missing_ok=True)
    listener = owners_socket(path, socket.SOCK_STREAM)
    listener.listen()
    return listener


def _read_line(hook: socket.socket) -> bytes:
    """Reads one line from a hook, and raises if it is too slow, too long or cut short."""
    hook.settimeout(_READING_SECONDS)
    line, give_up_at = b"", time.monotonic() + _READING_SECONDS
    while not line.endswith(b"\n"):
        more = hook.recv(65_536)
        line += more
        if not more or len(line) > LARGEST_MESSAGE or time.monotonic() > give_up_at:
            raise ConnectionAbortedError
    return line


def _logged(work: Callable[[], None]) -> None:
    """Does a thread's work for one event, and logs any error."""
    try:
        work()
    except (Unavailable, ConnectionError, TimeoutError) as error:
        log.warning("a hook's event was left to the screen: %s", error)
    except Exception:
        log.exception("a hook's event was left to the screen")

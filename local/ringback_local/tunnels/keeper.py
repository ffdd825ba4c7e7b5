"""Keeps the tunnel up, and `public_url` set only while it leads here.

The listeners follow that setting, so Telegram and Discord are repointed without being told.
"""

import logging
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ringback_local.machine.environment import outside_projects, passed_on
from ringback_local.machine.installation import Installation
from ringback_local.tunnels.probe import leads_here
from ringback_local.tunnels.process import TunnelProcess
from ringback_local.tunnels.programs import PROGRAMS
from ringback_runtime.channels import twilio
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import create_file, replace_file
from ringback_runtime.store.timers import Due, set_timer

log = logging.getLogger(__name__)

_PROXIES = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy")
_LOOK_SECONDS = 0.5
_PROBE_PAUSE_SECONDS = 3
_PATIENCE_SECONDS = 30
_ASLEEP_SECONDS = 30
_WAKING_SECONDS = 40
_LONGEST_PAUSE_SECONDS = 60


class Tunnel:
    """Runs a tunnel program, restarts it when it fails, and keeps `public_url` at its address."""

    def __init__(self, installation: Installation, name: str) -> None:
        """Checks that the named tunnel can be used, and raises if not. It changes no setting."""
        self._installation = installation
        self._name = name
        self._program = PROGRAMS[name]
        self._environment = outside_projects(installation) | passed_on(
            installation.environment, (*self._program.variables, *_PROXIES)
        )
        if not (path := shutil.which(name, path=self._environment["PATH"])):
            raise RingbackError(f"{name} is not installed; {self._program.install_hint}")
        self._path = path
        self._address = installation.context().settings.public_url
        installation.home.require_no_override("public_url")
        # So that an address left by a kill is told from one of the owner's own.
        self._address_file = installation.data_dir / "tunnel-address"
        create_file(self._address_file, "")
        if self._address and self._address != self._address_file.read_text():
            raise RingbackError(
                f"a tunnel would replace public_url, which is {self._address};"
                " to allow that, run: ringback config.set public_url ''"
            )
        self._pause = 1.0
        self._stopping = threading.Event()

    @contextmanager
    def leading_to(self, origin: str) -> Iterator[None]:
        """Keeps the tunnel open to the local URL `origin` for the length of the block."""
        self._publish(None)  # One that is left from before would waste a call-back.
        command = [self._path, *self._program.arguments.format(origin=origin).split()]
        thread = threading.Thread(target=self._keep_up, args=(command,), name="tunnel")
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    def _keep_up(self, command: list[str]) -> None:
        """Runs the tunnel's program again and again, with growing pauses, until stopped."""
        while not self._stopping.is_set():
            try:
                with TunnelProcess(self._program, command, self._environment) as process:
                    try:
                        self._follow(process)
                    finally:
                        self._publish(None)
            except Exception:
                log.exception("%s could not be kept up, and will be started again", self._name)
            self._back_off()

    def _follow(self, process: TunnelProcess) -> None:
        """Watches one run of the program until it ends or stops answering.

        Meanwhile it publishes each address that works, and points the Twilio number at it. After
        the machine has slept, the program gets a short while to show that it has reconnected.
        """
        answered_at, has_complained, pointed_at = time.monotonic(), False, None
        clock, lapses_after = self._installation.latest.clock, self._program.lapses_after
        looked_at, is_in_doubt = clock.time(), False
        while not self._stopping.wait(_LOOK_SECONDS):
            if (now := clock.time()) - looked_at > _ASLEEP_SECONDS:
                answered_at, is_in_doubt = time.monotonic(), True
            silence, address, looked_at = time.monotonic() - answered_at, process.address, now
            if process.has_ended or silence > (_WAKING_SECONDS if is_in_doubt else lapses_after):
                said = process.last_output
                log.warning("%s stopped, and will be started again. It said: %s", self._name, said)
                return
            is_due = is_in_doubt or address != self._address or silence > lapses_after / 4
            if address and is_due and self._probe_and_publish(address):
                answered_at, is_in_doubt = time.monotonic(), False
            elif not (self._address or has_complained) and silence > _PATIENCE_SECONDS:
                log.warning("%s does not lead here yet: %s", self._name, process.last_output)
                has_complained = True
            if self._address not in (None, pointed_at) and self._point_number_here():
                pointed_at = self._address

    def _probe_and_publish(self, address: str) -> bool:
        """Returns whether the address reaches this server, and publishes it if so and it is new.

        A tunnel prints its address before that works, and providers would give up on it.
        """
        if is_new := address != self._address:
            self._publish(None)
        if not leads_here(self._installation.context(), address):
            self._stopping.wait(_PROBE_PAUSE_SECONDS)
            return False
        if is_new:
            self._publish(address)
            self._pause = 1
            self._installation.context().transact(lambda tx: set_timer(tx, Due.RING, "", tx.now))
            log.info("%s: reachable at %s", self._name, address)
        return True

    def _point_number_here(self) -> bool:
        """Points the Twilio number at `public_url`, and returns whether that was done."""
        settings = self._installation.context().settings
        if settings.missing_for_phone:
            return False
        try:
            twilio.point_number_here(settings)
        except RingbackError as error:
            log.warning("the number could not be pointed here, so I will try again: %s", error)
            self._back_off()
            return False
        log.info("%s now sends its calls to %s", settings.twilio_number, settings.public_url)
        return True

    def _publish(self, address: str | None) -> None:
        """Saves the address as `public_url`, or clears that setting for None.

        An address that the owner has since set there is left alone.
        """
        if address != self._address:
            if self._installation.context().settings.public_url in (None, self._address):
                if address:
                    replace_file(self._address_file, address)
                self._installation.home.set("public_url", address or "")
            self._address = address

    def _back_off(self) -> None:
        """Waits before the next attempt, and doubles the wait, up to a minute."""
        self._stopping.wait(self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

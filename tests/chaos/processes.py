"""Kills Ringback's processes, and finds those that it leaves behind.

Only descendants of this process are ever touched. It adopts orphans, so they stay among those.
"""

import os
import time
from contextlib import contextmanager, suppress

import psutil

ORPHAN_SECONDS = 45
"""Ample on a busy machine for a driver to clear up, or for the next start to."""

_MOMENT_SECONDS = 1.5
_AFTER_A_MOMENT_SECONDS = 0.02


def kill_at_random(trial, host):
    random = trial.random("kills")
    while not trial.is_calm.wait(random.uniform(0, 2 * trial.pause)):
        while trial.seen.kills.total() < trial.kills and not trial.is_calm.is_set():
            [aim] = random.choices(host.aims, [each.weight for each in host.aims])
            if _strike(trial, host, aim, random):
                break


@contextmanager
def frozen(host):
    """Stops all that runs on the owner's machine during the block, as closing its lid would."""
    stopped = set()
    while running := {process for process, _ in _family(host)} - stopped:
        stopped |= running
        for process in running:
            with suppress(psutil.Error):
                process.suspend()
    try:
        yield
    finally:
        for process in stopped:
            with suppress(psutil.Error):
                process.resume()


def _strike(trial, host, aim, random):
    family = _family(host)  # Beforehand, since listing takes longer than most moments last.
    if aim.moment is None:
        is_running = any(role in ("agent", "command") for _, role in family)
        time.sleep(0 if is_running else 0.2)
        return is_running and _kill(trial, family, aim, random)
    with trial.moments.next(aim.moment, _MOMENT_SECONDS) as has_come:
        time.sleep(random.uniform(0, _AFTER_A_MOMENT_SECONDS))
        return has_come and _kill(trial, family + _busy_functions(host), aim, random)


def _kill(trial, family, aim, random):
    victims = [(process, role) for process, role in family if role in aim.roles]
    random.shuffle(victims)
    before = trial.seen.kills.total()
    for process, role in victims[: random.randint(1, aim.most)]:
        with suppress(psutil.Error):  # psutil refuses a pid that has since been reused.
            if process.status() != psutil.STATUS_ZOMBIE:
                process.kill()
                trial.seen.kills.add(role)
                trial.seen.moments.add(aim.moment or "a task")
                trial.note(f"killed {role} {process.pid} during {aim.moment or 'a task'}")
    return trial.seen.kills.total() > before


def _family(host):
    family = []
    with suppress(psutil.Error):
        if host.service.poll() is None:
            family.append((service := psutil.Process(host.service.pid), host.service_role))
            for process in service.children(recursive=True):
                with suppress(psutil.Error):
                    family.append((process, _role(process, service)))
    return family


def _busy_functions(host):
    busy = []
    for pid, (role, is_busy) in host.functions().items():
        with suppress(psutil.Error):
            if is_busy and (process := psutil.Process(pid)).ppid() == os.getpid():
                busy.append((process, role))
    return busy


def _role(process, service):
    command = " ".join(process.cmdline())
    if "/chaos-agent " in command and "bwrap" not in command:
        return "agent"
    if "ringback_local" not in command:
        return "command"
    if "driver" in command:
        return "driver"
    is_fork = process.cmdline() == service.cmdline()
    return "web worker" if is_fork or "server.web" in command else "helper"


class Orphanage:
    def __init__(self, trial, host):
        self._trial, self._host = trial, host
        self._adopted_at = {}

    def watch(self):
        service = self._host.service
        while not self._trial.is_over.wait(1):
            if service is not self._host.service:  # A new start has its own time to clear up.
                service, self._adopted_at = self._host.service, {}
            self._look({self._host.service.pid, *self._host.functions()})

    def await_the_last(self):
        """For when Ringback has been stopped."""
        while self._look(set()):
            time.sleep(0.2)

    def _look(self, started_here):
        adopted = [each for each in psutil.Process().children() if each.pid not in started_here]
        # A function's process can be seen just before it is known as one. That is no adoption.
        self._adopted_at = {p: at for p, at in self._adopted_at.items() if p in adopted}
        for process in adopted:
            since = self._adopted_at.setdefault(process, time.monotonic())
            with suppress(psutil.Error, ChildProcessError):
                if process.status() == psutil.STATUS_ZOMBIE:
                    os.waitpid(process.pid, os.WNOHANG)
                elif time.monotonic() - since > ORPHAN_SECONDS:
                    self._trial.seen.orphans.append(" ".join(process.cmdline()) or process.name())
                    self._trial.note(f"orphan {process.pid}")
                    process.kill()
        return adopted

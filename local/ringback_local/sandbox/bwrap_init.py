"""Runs as the first process in a sandbox, and starts each command there.

Its arguments are `CONTROL PROCESSES PORT...`. It is run as a bare script, so it imports nothing of
Ringback's. It has no more privilege than a command.

Each byte on the control socket brings a command's channel and its three standard streams. The
channel gives what to run, and takes the exit status. Closing it early kills the command.
"""

import ctypes
import marshal
import os
import resource
import select
import signal
import socket
import sys

_PR_SET_DUMPABLE = 4
_CANNOT_RUN = 127


def _hand_out_sockets(control: socket.socket, ports: list[int]) -> None:
    """Sends Ringback the sandbox's namespaces, and then listening sockets for each port.

    The sandbox has a network of its own. Ringback serves these sockets from outside, and tells them
    apart by address.
    """
    for mark, name in ((b"m", "mnt"), (b"n", "net")):
        namespace = os.open(f"/proc/self/ns/{name}", os.O_RDONLY)
        socket.send_fds(control, [mark], [namespace])
        os.close(namespace)
    control.recv(1)  # Ringback has had its chance to mark mounts and open the low ports.
    for port in ports:
        for host, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)):
            try:
                with socket.create_server((host, port), family=family) as listener:
                    socket.send_fds(control, [b"+"], [listener.fileno()])
            except OSError:
                continue  # Commands are refused there.


def _start(channel: socket.socket, streams: list[int], processes: int) -> int:
    """Reads a command from its channel, starts it in a new session, and returns its pid."""
    with channel.makefile("rb") as file:
        words, environment, folder = marshal.load(file)
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        if sys.platform == "linux":
            _limit(processes)
        os.chdir(folder)
        os.execvpe(words[0], words, environment)
    except (OSError, ValueError) as error:
        os.write(2, f"{words[0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(_CANNOT_RUN)


def _limit(processes: int) -> None:
    """Lowers this process's limit on the number of processes to `processes`."""
    ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    if ceiling == resource.RLIM_INFINITY or processes < ceiling:
        resource.setrlimit(resource.RLIMIT_NPROC, (processes, processes))


def _reap(running: dict[int, socket.socket]) -> None:
    """Collects every child that has exited, and sends each command's status on its channel."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if channel := running.pop(ended[0], None):
                status = os.waitstatus_to_exitcode(ended[1])
                _answer(channel, status if status >= 0 else 128 - status)
    except ChildProcessError:
        pass


def _answer(channel: socket.socket, status: int) -> None:
    """Sends an exit status on a command's channel, and closes the channel."""
    with channel:
        try:  # noqa: SIM105 - contextlib would slow the start
            channel.send(bytes([status]))
        except OSError:
            pass


def _kill(leader: int) -> None:
    """Kills a command's process and its process group."""
    for send in (os.kill, os.killpg):  # It may not have made its group yet.
        try:
            send(leader, signal.SIGKILL)
        except OSError:
            continue


def _serve(control: socket.socket, processes: int) -> None:
    """Starts, kills and reaps commands until the control socket closes."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    running: dict[int, socket.socket] = {}
    while True:
        watched: list[socket.socket | int] = [control, woken, *running.values()]
        ready = select.select(watched, [], [])[0]
        for pid in [pid for pid, channel in running.items() if channel in ready]:
            _kill(pid)
            running.pop(pid).close()
        if woken in ready:
            os.read(woken, 4096)
            _reap(running)
        if control in ready:
            if not (descriptors := socket.recv_fds(control, 1, 4)[1]):
                return
            for each in descriptors:
                os.set_inheritable(each, False)
            channel, streams = socket.socket(fileno=descriptors[0]), descriptors[1:]
            try:
                running[_start(channel, streams, processes)] = channel
            except (OSError, EOFError, ValueError):
                _answer(channel, _CANNOT_RUN)
            for each in streams:
                os.close(each)


if __name__ == "__main__":
    descriptor, most, *numbers = map(int, sys.argv[1:])
    outside = socket.socket(fileno=descriptor)
    outside.set_inheritable(False)
    if sys.platform == "linux":
        _hand_out_sockets(outside, numbers)
        # If the machine runs out of memory, the kernel kills what is in here first.
        with open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123
            score.write("1000")
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)  # So no command can trace it.
    outside.send(b".")
    _serve(outside, most)

"""The git proxy's socket, which a task can reach, is served inside `serve` itself."""

import socket
import time
from contextlib import ExitStack

import psutil

from ringback_local.copies.git_proxy import GitProxy


def test_a_tasks_stalled_connections_take_few_of_the_servers_descriptors(relay, tmp_path):
    proxy = GitProxy(relay.installation, tmp_path, {}, approve=None, may_sign=False)
    with proxy.opened("") as folder, ExitStack() as connections:
        before, opened = psutil.Process().num_fds(), 0
        for _ in range(400):
            connection = connections.enter_context(socket.socket(socket.AF_UNIX))
            opened += 1
            if not eventually_connects(connection, str(folder / "socket")):
                break
        assert psutil.Process().num_fds() - before - opened <= 40


def eventually_connects(connection, path):
    """Gives the proxy a moment to accept, if its backlog is full."""
    connection.setblocking(False)
    for _ in range(20):
        if connection.connect_ex(path) == 0:
            return True
        time.sleep(0.01)
    return False

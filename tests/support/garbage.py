"""Closes the databases of earlier tests, which only collecting their stores can do."""

import gc
import resource

import psutil

_ROOM = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 1024)  # All that `select` can watch.
_left_open = 0


def collect_if_short_of_files():
    """Collects garbage once half of the spare file descriptors are in use.

    A collection takes ten times as long as most tests. So the files that the last one left open
    do not count, or a leak would bring on a collection before every test.
    """
    global _left_open
    now_open = psutil.Process().num_fds()
    _left_open = min(_left_open, now_open)
    if now_open - _left_open > max((_ROOM - _left_open) // 2, _ROOM // 8):
        gc.collect()
        _left_open = psutil.Process().num_fds()

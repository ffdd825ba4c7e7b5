import time

PATIENCE_SECONDS = 90
"""For anything on the real clock. On a busy machine, a process can take 30 s just to start."""
_LONGEST_PAUSE_SECONDS = 0.1


def eventually(look, seconds=PATIENCE_SECONDS):
    """Calls `look` until it returns something true, and returns that.

    It looks less often as it waits, since looking takes the processor from what it waits for.
    """
    give_up_at, pause = time.monotonic() + seconds, 0.001
    while not (seen := look()):
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
    return seen

"""Starts a new release, and turns back into the old one if that fails or does not come up.

The old release's copy of this is run by the new one's Python, so it uses only the standard
library. It all happens in one process, whose id a service manager can go on watching.
"""

import os
import runpy
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

FAILURE = "failure.txt"


def _try(trial_file: Path, seconds: float, old_command: list[str]) -> None:
    """Runs the new release in this process, and executes `old_command` if it fails to come up.

    The release has come up once it has removed `trial_file`, which it must do within `seconds`.
    """

    def go_back(cause: str) -> None:
        if trial_file.exists():  # The new release takes it away once it is up.
            with suppress(OSError):
                Path(sys.prefix, FAILURE).write_text(cause)
            os.execv(old_command[0], old_command)

    deadline = threading.Timer(seconds, go_back, [f"it was not up after {seconds:g} seconds"])
    deadline.daemon = True
    deadline.start()
    sys.argv = ["ringback", old_command[-1]]
    try:
        runpy.run_module("ringback_local", run_name="__main__")
    except SystemExit as ending:
        if ending.code:  # Otherwise the owner has stopped it.
            go_back(getattr(ending.__context__, "message", None) or f"it exited with {ending.code}")
        raise
    except Exception as error:
        traceback.print_exc()
        go_back(f"{type(error).__name__}: {error}")
        sys.exit(1)


if __name__ == "__main__":
    _try(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])

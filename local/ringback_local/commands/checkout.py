"""What `local/run` starts: the `ringback` program, with the commands in the checkout's tasks.py."""

from pathlib import Path
from runpy import run_path

from ringback_local.commands.program import main

if __name__ == "__main__":
    main(lambda: run_path(str(Path(__file__).parents[3] / "tasks.py"))["CONTRIBUTORS"])

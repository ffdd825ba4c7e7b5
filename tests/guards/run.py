"""Removes each guard from a temporary copy of the source, and checks that its test then fails."""

import os
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.guards.checkout import copy_checkout
from tests.guards.entries import TABLE, read_table


def main(arguments=None):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        action="append",
        metavar="TEXT",
        help="just the guards whose topic, promise, file or test holds this; can be repeated",
    )
    parser.add_argument("--table", type=Path, default=TABLE, help="another folder of entries")
    options = parser.parse_args(arguments)
    wanted = options.only or [""]
    for guard in read_table(options.table):  # The run itself is long, so say these at once.
        if any(map(guard.mentions, wanted)) and (problem := guard.problem()):
            print(f"Update {guard.topic}.toml, {guard.promise!r}: {problem}", file=sys.stderr)
    with TemporaryDirectory(prefix="guards-") as folder:
        copy, home = Path(folder).resolve() / "copy", Path(folder) / "home"
        home.mkdir()
        python = copy_checkout(copy)
        environment = {"HOME": str(home), "LANG": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true"}
        environment |= {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
        command = [python, "-m", "tests.guards.removal", options.table.resolve()]
        return subprocess.call([*command, *wanted], cwd=copy, env=environment)


if __name__ == "__main__":
    sys.exit(main())

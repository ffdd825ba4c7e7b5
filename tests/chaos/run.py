"""The fault run. docs/dev/testing.md gives the method."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from ringback_local.sandbox.availability import sandbox_problem
from tests.chaos.disk import with_own_disk

ROOT = Path(__file__).parents[2]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=100, help="on each host")
    parser.add_argument("--host", choices=("local", "aws", "both"), default="both")
    parser.add_argument("--pause", type=float, default=1.5, help="mean seconds between strikes")
    parser.add_argument("--bundle", type=Path, help="a folder in which the zip is kept once built")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def start_trial(host, given):
    """In a process that has a disk of its own, and nothing of this one's environment but PATH."""
    folder = Path(tempfile.mkdtemp(prefix="chaos-")).resolve()
    (disk := folder / "disk").mkdir()
    command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], f"--host={host}"]
    command += [f"--inside={folder}", f"--bundle={(given.bundle or folder / 'bundle').resolve()}"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
    environment["AWS_EC2_METADATA_DISABLED"] = "true"
    ended = subprocess.run([*with_own_disk(disk), *command], cwd=ROOT, env=environment)
    if ended.returncode:
        print(f"Its logs are in {folder}")
    else:
        shutil.rmtree(folder)
    return ended.returncode == 0


def run_trial(given):
    from tests.chaos.trial import Trial

    began, voice_mode = time.monotonic(), ("gather", "relay")[given.seed % 2]
    trial = Trial(given.inside, given.bundle, seed=given.seed, kills=given.kills, pause=given.pause)
    breaches, seen = trial.run(given.host, voice_mode), trial.seen
    print(f"{given.host}, seed {given.seed}, {voice_mode} calls: {time.monotonic() - began:.0f} s")
    show(f"{seen.kills.total()} kills", seen.kills)
    show("In flight", seen.moments)
    show("Other faults", seen.faults)
    show("Work", seen.work)
    show("Help was needed because", seen.causes)
    for promise, found in breaches.items():
        print(f"  {'BROKEN' if found else 'kept':8}{promise}", *found, sep="\n            ")
    for problem in trial.problems:
        print(f"  FAILED  {problem}")
    return not (trial.problems or any(breaches.values()))


def show(heading, tally):
    counts = ", ".join(f"{name} {count}" for name, count in sorted(tally.items()))
    print(textwrap.fill(f"{heading}: {counts}", 100, initial_indent="  ", subsequent_indent="    "))


def main():
    given = parse_arguments()
    if given.inside:
        sys.exit(not run_trial(given))
    if sys.platform != "linux":
        sys.exit("the fault run needs Linux, for a disk of its own")
    if problem := sandbox_problem(os.environ["PATH"]):
        sys.exit(problem)
    hosts = ("local", "aws") if given.host == "both" else (given.host,)
    passes = [start_trial(host, given) for host in hosts]
    sys.exit(not all(passes))


if __name__ == "__main__":
    main()

"""What proof adds to a check that takes about 30 s, from the owner's message to the result.

The project is more-itertools, with a fault put in, and its tests run under coverage, as its own
Makefile has them. The agent mends the fault, and adds a test to the file that takes most of the
check's time. The baseline is the same check, run by hand.
"""

import shlex
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_local.demo.fakes.scripted_model import bash
from tests.bench import ways
from tests.bench.figures import Target, judge, milliseconds, ratio, timings
from tests.bench.staging import await_rest, staged, start_with_telegram

RELEASE, ROUNDS = "more-itertools==10.8.0", 3
CHECK = f"{sys.executable} -m coverage run --include=more_itertools/*.py -m unittest"
SOURCE = "more_itertools/more.py"
FAULT = "def is_ripe(days):\n    return days > 90\n"
TEST = """

class RipeTests(TestCase):
    def test_the_day_itself(self):
        self.assertTrue(mi.more.is_ripe(90))
"""
PROVED = r"Its new test fails without the change and passes with it\. Your \d+ earlier tests pass"


def unpack_into(folder):
    with TemporaryDirectory() as downloads:
        options = ["--quiet", "--no-deps", "--no-binary=more-itertools", f"--dest={downloads}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, RELEASE], check=True)
        with tarfile.open(next(Path(downloads).iterdir())) as archive:
            for member in archive:
                member.name = member.name.partition("/")[2]
                archive.extract(member, folder, filter="data")


def main():
    with staged() as live:
        orchard = live.orchard
        orchard.git("rm", "harvest.py", "test_harvest.py")
        unpack_into(orchard.path)
        with (orchard.path / SOURCE).open("a") as source:
            source.write(f"\n\n{FAULT}")
        orchard.git("add", ".")
        orchard.git("commit", "--message=Add more-itertools")
        live.set_project(check=CHECK, worktrees=True)
        chat, rounds = ways.Chat(live, start_with_telegram(live)), []
        fix = f"sed -i 's/days > 90/days >= 90/' {SOURCE}"
        fix += f"; printf %s {shlex.quote(TEST)} >> tests/test_more.py"
        given = {"cwd": orchard.path, "env": live.environment, "capture_output": True}
        for number in range(ROUNDS):
            live.model.agent(f"mend {number}", bash(fix), "It is mended.")
            took = chat.ask(f"/new mend {number}", PROVED)
            await_rest(live)
            alone = milliseconds(lambda: subprocess.run(CHECK.split(), check=True, **given))
            rounds.append((took, alone))
        print(live.task().proof.summary, end="\n\n")
    ours, theirs = zip(*rounds, strict=True)
    timings({"The result, with proof": ours, "The check alone": theirs})
    judge(Target("The result with proof", ratio(ours, theirs), 1.5, "times the check alone"))


if __name__ == "__main__":
    main()

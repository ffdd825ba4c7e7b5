"""A copy of the checkout with a virtual environment of its own.

Tests scrub the environment and start Python with -I or -P, so PYTHONPATH would not reach their
child processes. The copy's own interpreter does, since it finds its packages by where it stands.
"""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.guards.entries import ROOT

MARK = "this-is-a-copy"
SOURCE_FOLDERS = ("handlers", "infra", "local", "runtime")


def copy_checkout(copy):
    """Returns the copy's Python."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    for name in names:
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    (copy / MARK).touch()
    return _make_environment(copy)


def _make_environment(copy):
    prefix = copy / ".venv"
    venv.create(prefix, symlinks=True)
    python = prefix / "bin/python"
    # Python reads no .pth in a folder that a .pth names, so the editable install stays out.
    paths = [*(copy / each for each in SOURCE_FOLDERS), sysconfig.get_path("purelib")]
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    (packages / "copy.pth").write_text("".join(f"{each}\n" for each in paths))
    _link_the_rest(Path(sys.prefix), prefix)  # Speech models and Lambda's wheels.
    (command := prefix / "bin/ringback").write_text(
        f"#!{python}\nfrom ringback_local.commands.program import main\nmain()\n"
    )
    command.chmod(0o700)
    _link_the_rest(Path(sys.prefix, "bin"), prefix / "bin")
    return python


def _link_the_rest(original, folder):
    for each in original.iterdir():
        if not (folder / each.name).exists():
            (folder / each.name).symlink_to(each)

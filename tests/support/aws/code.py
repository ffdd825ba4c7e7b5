"""The zip that `deploy --dry-run` builds, and the folders that Lambda would run it from."""

import fcntl
import os
import zipfile
from importlib.util import find_spec
from pathlib import Path

from tests.support.downloads import WHEELS
from tests.support.terminal import Terminal

RUNTIME_CLIENT = ("awslambdaric", "runtime_client*", "simplejson", "snapshot_restore_py*")


class Code:
    def __init__(self, folder):
        self.zip, self.template = folder / "function.zip", folder / "template.yaml"
        self.task, self.runtime = folder / "task", folder / "runtime"
        folder.mkdir(exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.runtime.exists():
                self._build(folder)

    def _build(self, folder):
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(WHEELS)}
        terminal = Terminal({"HOME": str(folder), "PATH": os.environ["PATH"], **offline})
        terminal.environment["AWS_EC2_METADATA_DISABLED"] = "true"
        terminal.output("deploy", "--dry-run", "--out", folder)
        with zipfile.ZipFile(self.zip) as bundle:
            bundle.extractall(self.task)
        self.runtime.mkdir()
        for pattern in RUNTIME_CLIENT:
            for path in Path(find_spec("awslambdaric").origin).parents[1].glob(pattern):
                (self.runtime / path.name).symlink_to(path)

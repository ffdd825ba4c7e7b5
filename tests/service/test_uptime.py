"""What matters only to a server that stays up for months, and is looked at meanwhile."""

import fcntl
import os
import time

from ringback_local.machine.single_instance import is_serving, sole_use_of
from ringback_local.worker.housekeeping import keep_house


def test_attachments_expire_without_a_restart(relay):
    files = relay.installation.files
    for key, days in {"01-old.txt": 31, "02-new.txt": 29}.items():
        files.put(key, b"plums")
        os.utime(files.folder / key, (time.time() - days * 86400,) * 2)
    keep_house(relay.installation, None, relay.context)
    assert files.stored() == ["02-new.txt"]


def test_a_look_at_whether_it_runs_is_not_taken_for_a_server(tmp_path):
    with sole_use_of(tmp_path):
        assert is_serving(tmp_path)
    with (tmp_path / "serve.lock").open() as another_look:
        fcntl.flock(another_look, fcntl.LOCK_SH)
        assert not is_serving(tmp_path)

"""A run on a machine whose disk is full, or whose programs are killed."""

import errno
import os
import sys
from dataclasses import replace

import pytest

from ringback_local.changes.git import Git
from ringback_local.changes.ledger import Ledger
from ringback_local.sandbox.availability import sandbox_problem
from ringback_local.worker.run import Run
from ringback_local.worker.slots import Slots
from ringback_local.worker.standby import Standbys
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.interface import Unavailable


def see_through(world):
    world.running_task()
    slots, standbys = Slots(on_free=list), Standbys(world.installation)
    Run(world.installation, world.task(), slots, standbys).see_through()
    return world.task()


@pytest.fixture(params=["KILL", "TERM"])
def killed_programs(tmp_path, request):
    for name in ("git", "bwrap"):
        (tmp_path / name).write_text(f"#!/bin/sh\nkill -s {request.param} $$\n")
        (tmp_path / name).chmod(0o700)
    return str(tmp_path)


def test_an_outcome_outlasts_a_store_that_is_briefly_away(relay):
    store, failures = relay.context.store, [Unavailable("database or disk is full")]

    class BrieflyFull:
        get, page = store.get, store.page

        def commit(self, writes):
            if failures and any(each.kind == "notice" for each in writes):
                raise failures.pop()
            store.commit(writes)

    relay.installation.latest = replace(relay.context, store=BrieflyFull())
    assert "folder has been removed" in see_through(relay).summary
    assert (failures, bool(relay.result_owed())) == ([], True)


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)),
        RingbackError("git add failed: sha1 file 'index.lock' write error. Out of diskspace"),
    ],
    ids=["system", "git"],
)
def test_a_full_disk_is_named_and_the_task_is_tried_again(relay, orchard, monkeypatch, error):
    def save(*_):
        raise error

    monkeypatch.setattr(Ledger, "save", save)
    task = see_through(relay)
    assert (task.state, task.summary) == ("queued", "Its machine's disk was full.")


def test_a_killed_git_is_not_taken_to_have_said_no(tmp_path, killed_programs):
    with pytest.raises(RingbackError, match="git rev-parse was killed"):
        Git(tmp_path, {"PATH": killed_programs}).answer("rev-parse", "--verify", "HEAD")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a probe")
def test_a_killed_probe_is_not_taken_to_mean_that_there_is_no_sandbox(killed_programs):
    with pytest.raises(RingbackError, match="sandbox was killed"):
        sandbox_problem(killed_programs)

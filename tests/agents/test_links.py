"""An agent's own program is held apart from commands' links and others' plans on every system."""

import asyncio
import os
import signal
from pathlib import Path

import pytest

from ringback_local.agents.claude.access import Access
from ringback_local.agents.claude.room import Options, Room
from ringback_local.agents.claude.tools import Tools
from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import Refusal
from ringback_local.sandbox import mount_flags, seatbelt
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_runtime.errors import Killed
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.private_files import replace_file


@pytest.mark.sandbox
@pytest.mark.parametrize("name", ["claude", "acp"])
def test_no_program_starts_where_it_would_follow_links(agent_named, live, name):
    agent = agent_named(name)
    live.shorten(mount_flags, "_NOSYMFOLLOW", 0)  # Linux before 5.10 ignores the flag.
    live.start()
    agent.run()
    assert "Linux 5.10 or later" in live.task_once("failed", "done").summary
    assert agent.requests == []


def test_a_kill_is_not_taken_for_an_old_system(monkeypatch):
    monkeypatch.setattr(mount_flags, "_mark", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(Killed):
        mount_flags.make_inert(0, [])


def test_the_seatbelt_profile_ends_by_denying_links_in_what_commands_share(tmp_path):
    mounts = [Mount(path=(copy := tmp_path / "copy"), kind="writable")]
    limits = {"memory_bytes": 1, "processes": 1}
    room = Sandbox(root=tmp_path, home=tmp_path, mounts=mounts, inert=[copy], **limits)
    *parameters, _, profile, _ = seatbelt.options(room, None)
    assert f"-DP2={copy}" in parameters
    assert profile.splitlines()[-1] == (
        "(deny file-read* file-read-metadata"
        ' (require-all (vnode-type SYMLINK) (subpath (param "P2"))))'
    )


class Allowing:
    """A tool's context in which the policy allows everything."""

    def __init__(self, places):
        self.places, self.io = places, None

    async def permitted(self, _kind, path):
        return Path(path)


def test_where_no_mount_covers_the_owners_plans_they_cannot_be_searched(tmp_path):
    replace_file((plans := tmp_path / "plans") / "theirs.md", "Sell the farm.")
    folders = dict.fromkeys(("config", "conversations", "seen_as"), tmp_path)
    folders |= dict.fromkeys(("snapshot_top", "snapshot_project"), tmp_path / "set-up")
    start = Start(project=tmp_path, run_folder=tmp_path, prompt="", program=tmp_path, sandbox=None)
    start.places = Places(tmp_path, tmp_path, private=())
    room = Room(
        start, Options(access=Access(), login_seen_as=Path("/login"), environment={}, **folders)
    )
    tools = Tools(Allowing(start.places), None, room)
    for tool, given in (("Grep", {"path": str(plans)}), ("Glob", {"pattern": f"{plans}/*"})):
        refusal = asyncio.run(tools.vet(tool, given, "1"))
        assert refusal == Refusal("That plan belongs to another conversation.")

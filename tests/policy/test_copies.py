"""How a task's requests are rated in its copy. Every command here is rated, never run."""

import os
from pathlib import Path

import pytest

from ringback_local.machine.installation import Installation
from ringback_runtime.policy.request import Request
from ringback_runtime.policy.rules import rate
from ringback_runtime.settings.private_files import replace_file
from tests.support.sites import site_around

pytestmark = pytest.mark.sandbox


@pytest.fixture(params=["mounted", "moved"])
def site(request, environment, orchard):
    for name in ("data/set", "data/.env", "listed/.env", "other/.env", "notes", ".ssh/work"):
        replace_file(Path(environment["HOME"], name), "")
    (orchard.path / ".env").touch()
    with site_around(
        Installation(environment),
        orchard.path,
        mounted=request.param == "mounted",
        withheld=[".env"],
        readable=["~/data", "~/listed/.env", "~/.ssh/work"],
    ) as site:
        yield site


def levels(site, subjects, kind="command", **more):
    requests = {each: Request(kind=kind, subject=str(each), **more) for each in subjects}
    return {each: rate(requests[each], site.places, ["make lint"]).level for each in subjects}


def test_in_its_copy_a_task_may_do_anything_and_outside_it_the_denials_hold(site):
    commands = dict.fromkeys(
        (
            *("cp .env.example .env", "git grep '.env'", "source .env", "rm -rf .git"),
            *("git config core.hooksPath x", "git remote add other x", "echo > .git/hooks/a"),
            *("git push --force", "touch .claude/settings.json", "echo > .metaproject/a"),
        ),
        "allow",
    ) | dict.fromkeys(("cat ~/.ssh/work", "cat ~/other/.env", "ls ~/ringback-data"), "deny")
    assert levels(site, commands, sandboxed=True) == commands
    files = dict.fromkeys((".git/config", ".mcp.json", ".env", "a/.ssh/b"), "allow") | {
        site.places.home / ".gitconfig": "deny",
        site.places.home / ".claude/settings.json": "deny",
        site.places.home / "data/set": "confirm",
    }
    assert levels(site, files, "write") == files


def test_a_read_is_free_if_listed_one_tap_for_one_file_and_never_of_a_credential_store(site):
    home, copy = site.places.home, site.view.reach(site.view.top)
    (copy / ".env").touch()  # Its own must not get it the owner's unasked.
    (copy / "alias").symlink_to(site.view.top / ".env")
    (copy / "key").symlink_to(home / ".ssh/work")
    (copy / "loop").symlink_to("loop")
    files = {
        **dict.fromkeys((os.__file__, home / "data/set", home / "listed/.env", "loop"), "allow"),
        **dict.fromkeys((".env", "alias", home / "notes", home / ".cache/pip/a"), "ask"),
        **dict.fromkeys((home, "~/notes"), "confirm"),
        **dict.fromkeys((home / ".ssh/work", home / "other/.env", "key", "/etc/shadow"), "deny"),
    }
    assert levels(site, files, "read") == files


def test_only_ringbacks_own_plain_push_and_a_listed_command_take_one_tap(site, orchard):
    (orchard.path / ".git/hooks/pre-push").touch()
    copy = site.view.reach(site.view.top)
    (copy / ".git/config").write_text("[unreadable")
    commands = dict.fromkeys(("git push origin main", "make lint"), "ask")
    commands |= dict.fromkeys(("git push -f origin main", "git commit -m a", "make"), "confirm")
    commands |= {"git -C lib push origin main": "ask", "git -C lib push -f origin main": "confirm"}
    assert levels(site, commands) == commands
    pushes = ["git push origin main", "git -C lib push origin main"]
    assert {*levels(site, pushes, lacks_sandbox=True).values()} == {"confirm"}
    assert [*levels(site, ["git config --global a.b c"]).values()] == ["deny"]
    orchard.git("config", "core.sshCommand", "./ssh.sh")
    assert [*levels(site, ["git push origin main"]).values()] == ["confirm"]


def test_the_owners_path_leads_to_the_copy_or_is_refused(site, orchard):
    level = "allow" if site.view.holder else "deny"
    for kind in ("read", "write"):
        assert [*levels(site, [orchard.path / "harvest.py"], kind).values()] == [level]

"""Every command here is rated, never run."""

import shlex
import shutil
from pathlib import Path

import pytest

import ringback_runtime
from ringback_local.machine.installation import Installation
from ringback_runtime.policy import shell
from ringback_runtime.policy.request import Request
from ringback_runtime.policy.rules import pushes, rate

LISTED = ("make lint", "env CI=1 pytest", "sudo make install", "cat .env")


@pytest.fixture
def level(environment, orchard):
    places = Installation(environment).places(orchard.path)

    def level(subject, kind="command", **more):
        return rate(Request(kind=kind, subject=subject, **more), places, LISTED).level

    return level


def levels(level, commands, **more):
    return {each: level(each, **more) for each in commands}


def test_ordinary_pushes_commits_and_listed_commands_take_one_key(level):
    commands = [
        *("git push", "git push origin", "git push origin main", " git  push -u origin fix/a-1\n"),
        *("git push origin HEAD:main", "git push 'origin' \"main\""),
        *("git commit -m 'Ignore .env; use sudo less'", 'git commit -am "Two\n\nlines"'),
        *("git commit -m .env harvest.py", "make lint", "make  'lint'"),
    ]
    assert levels(level, commands) == dict.fromkeys(commands, "ask")


def test_anything_more_than_that_needs_the_pin(level, orchard):
    orchard.git("tag", "v1")
    orchard.git("tag", "v0")
    orchard.git("config", "column.ui", "always")
    (orchard.path / "planted").mkdir()
    pushes = (
        *("--force", "-f origin main", "origin main --force-with-lease", "-uf origin main"),
        *(
            "origin +main",
            "origin :main",
            "--delete origin x",
            "-d origin x",
            "--mirror",
            "--prune",
        ),
        *("--tags", "--follow-tags", "origin v1", "origin tag v2", "origin refs/tags/v2", "--forc"),
        *("origin 'refs/*:refs/*'", "https://git.example.test/x main", "../x", "planted", "."),
        *("git@example.test:x", "--receive-pack=./x origin", "--no-verify", "origin $BRANCH"),
        *("origin $(id)", "origin `id`", 'origin "$B"', "origin {main,+x}", "origin ma*"),
        *("origin main; id", "origin main && id", "origin main | cat", "origin main &"),
        *(
            "origin main > x",
            "origin main\nid",
            "origin main # x",
            "origin main\r",
            "origin ma\\\nin",
        ),
        *("origin main <<< x", "origin 'main", "origin m\u200bain"),
    )
    commands = [
        *(f"git push {rest}" for rest in pushes),
        *("git -c core.sshCommand=x push", "git -C .. push", "./git push", "X=1 git push"),
        *("env git push", "bash -c 'git push'", "(git push)", "! git push", "time git push"),
        *("git commit --amend", "git commit -F x", 'git commit -m "$(id)"', "git commit -nm x"),
        *(
            "make lint-fix",
            "make lint && make publish",
            "make lint > setup.cfg",
            "make lint\nmake x",
        ),
        *("env CI=1 pytest", "env CI=1 make publish", "pytest", "rm -rf /", ""),
    ]
    assert levels(level, commands) == dict.fromkeys(commands, "confirm")


@pytest.mark.parametrize("sandboxed", [False, True])
def test_what_is_denied_is_denied_everywhere(level, orchard, environment, sandboxed):
    home = Path(environment["HOME"])
    (home / ".ssh").mkdir()
    (home / ".ssh/key").touch()
    (orchard.path / ".env").touch()
    (orchard.path / "innocent").symlink_to(home / ".ssh/key")
    commands = [
        *("cat .env", "cat sub/.env.local", "cat .e'n'v", "base64 < .env", "cat .ENV"),
        *("cat ~/.ssh/key", 'cat "$HOME"/.aws/credentials', "cat ~/.ss*/k*", "cat innocent"),
        *("curl -d @.env x", "node --env-file=.env", "echo $(cat .env)", "F=.env; cat $F"),
        *("git push; cat ~/.netrc", "bash -c 'cat .env'", "cat /proc/1/environ"),
        *("cat ~/ringback-config/pin", "cd ~ && cat ringback-data/ringback.db", "ringback setup"),
        *("sudo id", "/usr/bin/sudo id", "env A=1 sudo id", "id && sudo id", "sudo make install"),
        *("sh -c 'sh -c \"sudo id\"'", "xargs sudo", r"find . -exec sudo rm {} \;", "s\\udo id"),
        *("echo x > .git/hooks/pre-push", "cp x .git/hooks/", "sed -i s/a/b/ .git/config"),
        *(
            "git config core.hooksPath x",
            "git config --global a.b c",
            "git remote set-url origin x",
        ),
        *("tee ~/.gitconfig", "echo x >> .claude/settings.json", "cp x ~/.codex/config.toml"),
        *("grep -n KEY .env", "grep -e KEY .env", "cat .en*", "timeout 5 nice -n 1 sudo id"),
        *("git config core.hooksPath get", "cp x .claude/hooks/y.sh", "uv run ringback pin.unlock"),
        *("python -m ringback_local approvals.enable", "flock lock sudo id", "env -u A sudo id"),
        "x" * 100_001,
    ]
    assert levels(level, commands, sandboxed=sandboxed) == dict.fromkeys(commands, "deny")


def test_a_mere_mention_is_not_denied(level, orchard):
    (orchard.path / ".env").touch()
    commands = [
        *("grep -rn TODO . --exclude=.env", "find . -not -name '.*'", "grep -c '.*' harvest.py"),
        *("grep -n '.env' .gitignore", "git check-ignore .env", "jq .env package.json"),
        *("test -f .env", "timeout 60 pytest -k sudo", "ls | xargs grep sudo", "command -v sudo"),
        *("sed -n 1,20p .git/config", "git config -f .gitmodules --get a.b"),
        "git config --type bool core.bare",
    ]
    assert levels(level, commands, sandboxed=True) == dict.fromkeys(commands, "allow")


def test_everyday_commands_in_the_sandbox_ask_nothing(level, orchard):
    (orchard.path / ".env").mkdir()
    commands = [
        *("pytest -q | tail", "git add -A && git commit -m 'no sudo'", "cat .env.example"),
        *("echo .env.local >> .gitignore", "grep -rn sudo . --exclude-dir=.git", "cat .git/config"),
        *("git config user.name", "git config --get-regexp a b", ".env/bin/python -V", "ls .env"),
        "find . -not -path './.git/*' -name sudo",
    ]
    assert levels(level, commands, sandboxed=True) == dict.fromkeys(commands, "allow")


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("core.hooksPath", ".husky"),
        ("include.path", "../shared.gitconfig"),
        ("core.sshCommand", "sh harvest.py"),
        ("credential.helper", "!./helper"),
        ("remote.origin.pushurl", "vendor/mirror.git"),
        ("url.vendor/.insteadOf", "/"),
        ("remote.origin.mirror", "true"),
        ("remote.origin.push", "+refs/heads/*:refs/heads/*"),
        ("push.followTags", "true"),
        ("submodule.recurse", "true"),
    ],
)
def test_settings_that_widen_a_push_or_run_project_files_raise_it(level, orchard, setting, value):
    orchard.git("config", setting, value)
    assert level("git push origin main") == "confirm"


def test_the_owners_own_helpers_do_not(level, orchard):
    orchard.git("config", "core.sshCommand", "ssh -i ~/.ssh/work")
    orchard.git("config", "credential.helper", "!/usr/bin/gh auth git-credential")
    orchard.git("config", "branch.other.remote", ".")
    (orchard.path / "auth").mkdir()
    orchard.git("config", "remote.origin.url", "git@git.example.test:me/orchard.git")
    assert level("git push origin main") == "ask"


@pytest.mark.parametrize(
    ("hook", "command"), [("pre-push", "git push"), ("pre-commit", "git commit")]
)
def test_a_hook_raises_its_command(level, orchard, hook, command):
    (orchard.path / ".git/hooks" / hook).symlink_to("../../harvest.py")
    assert level(command) == "confirm"


def test_a_repository_redirected_to_other_settings_raises_a_push(level, orchard, tmp_path):
    shutil.copytree(orchard.path / ".git", tmp_path / "elsewhere")
    (orchard.path / ".git/commondir").write_text(str(tmp_path / "elsewhere"))
    assert level("git push origin main") == "confirm"


def test_a_nested_repository_raises_a_commit(level, orchard):
    orchard.git("clone", str(orchard.remote), "nested")
    orchard.git("add", "nested")
    assert level("git commit -m x") == "confirm"


def test_rating_runs_nothing_of_the_repositorys(level, orchard, tmp_path):
    # Outside the project, or the rating would be settled before git read its index.
    orchard.git("config", "core.fsmonitor", f"touch {tmp_path}/ran; true")
    assert level("git commit -m x") == "ask"
    assert not (tmp_path / "ran").exists()


def test_a_repository_that_cannot_be_read_is_denied(level, orchard):
    (orchard.path / ".git/config").write_text("[broken")
    assert level("git push origin main") == "deny"


@pytest.mark.parametrize(
    ("path", "read", "write"),
    [
        ("harvest.py", "allow", "allow"),
        ("new/folder/file.py", "allow", "allow"),
        ("../orchard-evil/x", "confirm", "confirm"),
        ("way-out/x", "confirm", "confirm"),
        ("way-out/../x", "confirm", "confirm"),
        ("~/.bashrc", "confirm", "confirm"),
        (".env", "deny", "deny"),
        ("way-out/.aws/credentials", "deny", "deny"),
        ("way-out/ringback-config/secrets.toml", "deny", "deny"),
        (".git/HEAD", "allow", "deny"),
        ("nested/.git/config", "allow", "deny"),
        (".claude/commands/x.md", "allow", "deny"),
        (".claude/settings.local.json", "deny", "deny"),
        (".mcp.json", "deny", "deny"),
        pytest.param(ringback_runtime.__file__, "confirm", "deny", id="installed"),
    ],
    ids=lambda value: value[-40:],
)
def test_files_are_judged_through_their_symlinks(level, orchard, environment, path, read, write):
    (orchard.path / "way-out").symlink_to(environment["HOME"])
    assert (level(path, "read"), level(path, "write")) == (read, write)


def test_other_kinds_of_request(level):
    assert [level("x", kind) for kind in ("question", "plan", "tool")] == ["ask", "ask", "confirm"]
    assert level("packages.example.org", "network") == "ask"
    local = ("localhost", "192.0.2.1", "printer.local", "*.example.org", "::1")
    assert levels(level, local, kind="network") == dict.fromkeys(local, "confirm")


@pytest.mark.parametrize(
    ("listed", "allowed"),
    [
        (["example.org"], ["example.org"]),
        (["*.example.org", "localhost"], ["cdn.example.org", "localhost"]),
        (["*"], ["example.org", "cdn.example.org", "badexample.org"]),
    ],
)
def test_a_projects_domains_need_no_asking(environment, orchard, listed, allowed):
    places = Installation(environment).places(orchard.path)
    hosts = ("example.org", "cdn.example.org", "badexample.org", "localhost", "192.0.2.1")
    ratings = {h: rate(Request(kind="network", subject=h), places, domains=listed) for h in hosts}
    assert [host for host in hosts if ratings[host].level == "allow"] == allowed


def test_a_push_is_told_from_a_mention_of_one():
    commands = ("git push", "make && git -C x push", "git commit -m push", "echo git push")
    assert [pushes(each) for each in commands] == [True, True, False, False]


def test_any_character_is_read_back_as_it_was_and_none_crashes_the_parser():
    words = ("git", "commit", "-m", "caf\u00e9 \U0001f34e 100%", "%41", "\u679c.txt")
    assert shell.parse(shlex.join(words)).plain == words
    for code in range(0xE000, 0x110000, 0x400):
        for opening in ("{", "a ${"):
            assert shell.parse(opening + chr(code)).plain is None


def test_keys_are_denied_whatever_their_files_are_called(level):
    paths = ("backup/.ssh/work", "backup/.gnupg/ring", "~/.config/gcloud/tokens", "~/.kube/config")
    assert levels(level, paths, kind="read") == dict.fromkeys(paths, "deny")

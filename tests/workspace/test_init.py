"""`init`, `update` and the git hooks."""

import json
import subprocess

import pytest

from tests.support.repo import KEY

BEGIN, END = b"<!-- metaproject:begin -->", b"<!-- metaproject:end -->"


def test_a_rerun_changes_nothing_and_no_run_names_a_path_or_writes_data(repo, tmp_path):
    before = repo.state()
    assert {repo.output(name) for name in ("init", "update")} == {"Nothing needed changing.\n"}
    assert repo.state() == before
    assert not any(str(tmp_path).encode() in content for content, _ in before.values())
    assert not (repo.path / ".metaproject/data").exists()
    assert not list((repo.path / ".git/hooks").glob("*[!e]"))  # Only git's samples.
    repo.commit()
    repo.output("map")
    assert (repo.path / ".metaproject/data/index").exists()
    assert repo.git("status", "--short") == ""


def test_generated_files_are_mended_and_the_owners_are_left(repo):
    generated = repo.read(".metaproject/index.md")
    repo.write({".metaproject/index.md": "oops", ".metaproject/config.json": "\ufeff{ }\r\n"})
    (repo.path / ".metaproject/wiki/home.md").unlink()
    assert repo.output("update") == "Wrote .metaproject/index.md\n"
    assert repo.read(".metaproject/index.md") == generated
    assert not (repo.path / ".metaproject/wiki/home.md").exists()


def test_a_checkout_with_windows_line_endings_needs_no_change(repo):
    for file in repo.state():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert repo.output("update") == "Nothing needed changing.\n"


@pytest.mark.parametrize(
    "own",
    [
        b"# Ours\r\n\r\nBe kind.\r\n",
        b"\xef\xbb\xbfNo final newline",
        b"Caf\xe9 in Latin-1\nand mixed\r\nendings\n",
        b"The block starts at `" + BEGIN + b"`.\n",
    ],
)
def test_the_owners_text_is_kept_to_the_byte(bare, own):
    bare.write({"AGENTS.md": own})
    (file := bare.path / "AGENTS.md").chmod(0o640)
    bare.output("init")
    first = file.read_bytes()
    assert first.startswith(own)
    assert (b"\r\n" in first.removeprefix(own)) == own.startswith(b"# Ours")
    file.write_bytes(first.replace(b"Read", b"Skip") + b"After.")
    bare.output("update")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (first + b"After.", 0o640)


def test_a_link_between_the_two_files_stays_a_link(bare):
    bare.write({"AGENTS.md": "Ours.\n"})
    (bare.path / "CLAUDE.md").symlink_to("AGENTS.md")
    bare.output("init")
    assert (bare.path / "CLAUDE.md").is_symlink()
    assert (bare.path / "AGENTS.md").read_bytes().count(BEGIN) == 1


@pytest.mark.parametrize("name", ["CLAUDE.md", ".metaproject"])
@pytest.mark.parametrize("target", ["../outside", ".git/config"])
def test_no_write_follows_a_link_elsewhere(bare, name, target):
    (bare.path / name).symlink_to(target)
    assert "is a link to somewhere else" in bare.refusal("init")
    assert not (bare.path / "../outside").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".metaproject/manifest.json", b"<<<<<<< HEAD", "manifest.json is damaged"),
        (".metaproject/manifest.json", b"", "manifest.json is damaged"),
        (".metaproject/manifest.json", b"[]", "manifest.json is damaged"),
        (".metaproject/manifest.json", b'{"format": 1, "modules": ["x"]}', "modules.0"),
        (".metaproject/manifest.json", b'{"format": 2, "more": 1}', "from a newer Ringback"),
        (".metaproject/config.json", b'{"helth": {}}', "config.json is damaged (helth"),
        (".metaproject/config.json", b'{"health": {},}', "line 1 column"),
        (".metaproject/config.json", "{}".encode("utf-16"), "not saved as UTF-8"),
        ("CLAUDE.md", BEGIN + b"\nThe owner's text, and no end.\n", "CLAUDE.md is damaged"),
        ("CLAUDE.md", END + b"\n" + BEGIN + b"\n", "CLAUDE.md is damaged"),
    ],
)
def test_damage_is_named_and_nothing_is_overwritten(repo, name, content, cause):
    repo.write({name: content, ".metaproject/index.md": "stale"})
    assert cause in repo.refusal("init")
    assert cause in repo.refusal("update")


def test_modules_can_be_left_out(bare):
    assert "run: ringback workspace.init" in bare.refusal("update")
    assert "grpah is not a module" in bare.refusal("init", "--modules", "grpah")
    bare.output("init", "--modules", "Memory, graph")
    bare.output("init")
    assert json.loads(bare.read(".metaproject/manifest.json"))["modules"] == ["graph", "memory"]
    assert "flows" not in bare.read(".metaproject/index.md")
    assert "flows module is off" in bare.refusal("flows")


def test_it_works_from_a_subfolder_and_only_in_a_repository(bare):
    bare.write({"deep/a.py": ""})
    bare.output("init", inside="deep")
    assert (bare.path / ".metaproject/manifest.json").exists()
    assert "not a git repository" in bare.refusal("init", inside="..")


def test_a_workspace_that_was_planted_further_down_is_not_used(repo, in_process):
    planted = {"manifest.json": '{"format": 1, "modules": []}', "config.json": "{"}
    repo.write({f"src/.metaproject/{name}": text for name, text in planted.items()})
    assert repo.output("memory", inside="src") == "No entries.\n"
    in_process("project.add", "src", folder=repo.path)
    assert "config.json is damaged" in repo.refusal("memory", inside="src")


def test_the_git_hook_stops_a_secret_and_comes_out_again(repo, environment):
    repo.output("install-git-hooks")
    repo.write({"settings.py": f"key = '{KEY}'\n"})
    repo.git("add", ".")
    repo.write({"settings.py": "key = None\n"})  # It is what is staged that counts.
    with pytest.raises(subprocess.CalledProcessError) as refused:
        repo.git("commit", "--message=Leak")
    assert "settings.py:1: a credential" in refused.value.stderr
    assert repo.output("uninstall-git-hooks").count("Removed") == 2
    repo.write({".git/hooks/pre-commit": "#!/bin/sh\nmake lint\n"})
    assert "has hooks of its own" in repo.refusal("install-git-hooks")
    assert repo.output("uninstall-git-hooks") == "Nothing needed changing.\n"
    assert "make lint" in repo.read(".git/hooks/pre-commit")

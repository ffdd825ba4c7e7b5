"""`export` and `import`."""

import io
import json
import time
import zipfile
from itertools import count

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.machine.installation import Installation
from ringback_local.worker.journal import JOURNAL
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.store.archive import read_archive, write_archive
from ringback_runtime.store.backups import backups_in, delete_backups, list_backups
from ringback_runtime.store.interface import Write
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal

FILE = "0a1b2c3d-plums.png"
MANIFEST = {"manifest.json": '{"ringback_archive": 1}'}
LINE = json.dumps({"kind": "note", "key": "a", "body": "{}", "listings": {}}) + "\n"


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def used(make_world, stand_in):
    world = make_world()
    world.add_chat(stand_in(TelegramApi())).pair()
    world.call_with_pin().hang_up()
    world.finished_task("Counted.\n\n" + "Une prüne. " * 4000, rings_back=False)
    world.context.files.put(FILE, b"\x89PNG")
    return world


def test_everything_moves_to_a_deployment_and_back_unchanged(used, deployed, terminal, tmp_path):
    before = terminal.json("task.show", 1)
    first = tmp_path / "first.zip"
    assert "tasks: 1" in terminal.output("export", first)
    deployed.installation.home.set("telegram_token", "")
    deployed.deploy()
    deployed.functions.close()  # Or they would get on with what is imported.
    assert terminal.json("task.list") == []
    deployed.account.cancellations = ["ThrottlingError"] * 2
    terminal.output("import", first)
    assert terminal.json("task.show", 1) == before
    assert terminal.json("access.list")[0]["paired"]
    terminal.output("export", second := tmp_path / "second.zip")
    assert contents(second) == contents(first)

    elsewhere = Terminal(terminal.environment | {"RINGBACK_DATA_DIR": str(tmp_path / "new")})
    elsewhere.output("import", second, "--local")
    elsewhere.output("export", third := tmp_path / "third.zip", "--local")
    assert contents(third) == contents(first)
    assert contents(third)[f"files/{FILE}"] == b"\x89PNG"
    assert terminal.json("task.start", "count the pears")["id"] == 2
    terminal.output("import", first, "--replace")
    [copy] = list_backups(deployed.installation.data_dir)
    assert b"count the pears" in contents(copy)["records.jsonl"]


def test_an_export_is_private_holds_no_secret_and_overwrites_nothing(used, terminal):
    terminal.output("export", "~/backup.zip")
    assert "already exists" in terminal.failure("export", "backup.zip")
    path = terminal.home / "backup.zip"
    assert path.stat().st_mode & 0o777 == 0o600
    kept = str(contents(path))
    assert [each for each in (f'"{PIN}', *used.context.settings.secrets) if each in kept] == []


def test_a_store_in_use_is_replaced_only_when_asked(used, terminal):
    terminal.output("export", "backup.zip")
    terminal.output("task.start", "count the pears")
    assert "--replace" in terminal.failure("import", "backup.zip")
    assert len(terminal.json("task.list")) == 2
    data_dir = used.installation.data_dir
    assert list_backups(data_dir) == []
    said = terminal.output("import", "backup.zip", "--replace")
    assert [task["id"] for task in terminal.json("task.list")] == [1]

    [copy] = list_backups(data_dir)
    assert str(copy) in said
    assert copy.stat().st_mode & 0o777 == 0o600
    terminal.output("import", copy, "--replace")
    assert terminal.json("task.show", 2)["description"] == "count the pears"
    assert len(list_backups(data_dir)) == 2
    delete_backups(data_dir, before=time.time() + 1)
    assert list(backups_in(data_dir).iterdir()) == []


def test_forget_finds_words_that_only_a_replaced_task_had(world, terminal):
    terminal.output("export", "empty.zip")
    world.finished_task(rings_back=False)
    journal = world.installation.folder_of(world.task()) / JOURNAL
    replace_file(journal, '{"at": 0, "speaker": "agent", "text": "Zanzibar"}\n')
    terminal.output("import", "empty.zip", "--replace")
    [copy] = list_backups(world.installation.data_dir)
    assert copy.name not in terminal.output("forget", "--text", "quince", "--yes")
    assert copy.name in terminal.output("forget", "--text", "zanzibar", "--yes")
    assert not copy.exists()


def test_nothing_is_replaced_unless_its_copy_was_written(world, terminal):
    terminal.output("export", "empty.zip")
    world.finished_task(rings_back=False)
    backups_in(world.installation.data_dir).touch()
    assert "nothing was changed" in terminal.failure("import", "empty.zip", "--replace")
    assert len(terminal.json("task.list")) == 1


@pytest.mark.parametrize(
    ("members", "why"),
    [
        ({"records.jsonl": LINE}, "not a whole archive"),
        (MANIFEST, "not a whole archive"),
        (MANIFEST | {"records.jsonl": LINE + LINE[:20]}, "not a whole archive"),
        (MANIFEST | {"records.jsonl": LINE * 2}, "not a whole archive"),
        (MANIFEST | {"records.jsonl": LINE.replace("note", "published")}, "not a whole archive"),
        (MANIFEST | {"records.jsonl": LINE, "files/../../escaped": ""}, "not a whole archive"),
        ({"manifest.json": '{"ringback_archive": 999}'}, "later Ringback"),
        ({"manifest.json": "[]", "records.jsonl": LINE}, "not a whole archive"),
    ],
)
def test_a_bad_archive_changes_nothing(terminal, members, why):
    with zipfile.ZipFile(terminal.home / "bad.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert why in terminal.failure("import", "bad.zip", "--replace")
    assert list(Installation(terminal.environment).store.everything()) == []


def test_a_cut_or_missing_file_is_named(terminal):
    terminal.output("export", "backup.zip")
    (path := terminal.home / "backup.zip").write_bytes(path.read_bytes()[:-30])
    assert "not a whole archive" in terminal.failure("import", path)
    assert "missing.zip" in terminal.failure("import", "missing.zip")


def test_nothing_is_imported_under_a_running_server(live, terminal):
    live.start()
    terminal.output("export", "backup.zip")
    assert "stop it first" in terminal.failure("import", "backup.zip")


def test_a_store_that_never_rests_is_exported(world, monkeypatch):
    store, numbers = world.installation.store, count()
    everything = store.everything

    def read_and_change():
        yield from everything()
        store.commit([Write("put", "note", str(next(numbers)), None, "{}")])

    monkeypatch.setattr(store, "everything", read_and_change)
    store.commit([Write("put", "note", "first", None, "{}")])
    assert write_archive(store, world.context.files, io.BytesIO())["note"] == 1


def test_many_records_and_large_ones_are_imported_in_commits_that_dynamodb_takes(
    world, monkeypatch
):
    bodies = {f"{n:03}": "plüm" * (75_000 if n > 230 else 1) for n in range(250)}
    with zipfile.ZipFile(source := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", MANIFEST["manifest.json"])
        lines = (json.loads(LINE) | {"key": key, "body": body} for key, body in bodies.items())
        archive.writestr("records.jsonl", "\n".join(map(json.dumps, lines)))
    store, sizes = world.installation.store, []
    commit = store.commit

    def note_and_commit(writes):
        sizes.append(sum(len(each.body.encode()) for each in writes))
        commit(writes)

    monkeypatch.setattr(store, "commit", note_and_commit)
    read_archive(store, world.context.files, source, replace=False)
    assert {each.key: each.body for each in store.everything() if each.kind == "note"} == bodies
    assert max(sizes) < 4_000_000

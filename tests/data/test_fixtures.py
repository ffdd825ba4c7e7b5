"""Today's code opens whole what each release has stored."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from ringback_local.agents.builtin.history import History
from ringback_local.machine.installation import Installation
from ringback_local.worker.jobs.changes import review
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.calls.call import Call
from ringback_runtime.jobs.job import Verb
from ringback_runtime.store.archive import read_archive
from ringback_runtime.store.format import FORMAT
from ringback_runtime.store.sqlite import database_in
from ringback_runtime.store.timers import Timer
from ringback_runtime.tasks.task import Report, State, Task
from ringback_runtime.utterances import Utterance
from tests.data.fixture import DATA, PROJECT, Fixture
from tests.data.shapes import record_types, shapes
from tests.support.telegram_api import TelegramApi
from tests.support.world import World

ONLY_ON_AWS = {"alarm", "duty", "fleet", "published"}
NO_LONGER_WRITTEN = {"patch"}
TODAYS = Fixture(FORMAT)
WHAT_TO_DO = "see 'Changing what is stored' in docs/dev/testing.md"


@pytest.fixture(params=Fixture.all(), ids=str)
def fixture(request):
    return request.param


@pytest.fixture
def unpacked(fixture, tmp_path, environment):
    """The stand-ins that its settings name are long gone, so its bots are off."""
    fixture.unpack(tmp_path)
    for name in ("PIN", "TWILIO_AUTH_TOKEN", "TWILIO_NUMBER", "ALLOWED_CALLERS"):
        del environment[f"RINGBACK_{name}"]
    environment |= {"RINGBACK_DISCORD_TOKEN": "", "RINGBACK_TELEGRAM_TOKEN": ""}
    return fixture


def lost(before, after, path=""):
    """Where `after` lacks what `before` had. It may have more."""
    if isinstance(before, dict) and isinstance(after, dict):
        pairs = ((name, value, after.get(name, ...)) for name, value in before.items())
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        pairs = zip(range(len(before)), before, after, strict=True)
    else:
        return [] if before == after else [path]
    return [each for name, old, new in pairs for each in lost(old, new, f"{path}.{name}")]


def rows_in(database):
    with closing(sqlite3.connect(f"{database.as_uri()}?immutable=1", uri=True)) as connection:
        return connection.execute("SELECT kind, key, body FROM items").fetchall()


def assert_whole(context, rows):
    """Each is read as a handler would read it, and is still in the lists that it belongs to."""
    view, damage = context.read(), []
    for kind, key, body in rows:
        record = view.require(record_types()[kind], key)
        damage += lost(json.loads(body), json.loads(record.model_dump_json()), f"{kind} {key}")
        for listing in record.listings():
            assert record in view.scan(type(record), listing), (kind, key, listing)
    assert damage == []
    assert "quinces" in next(view.search(Utterance, ["quinc"], limit=5)).text
    assert len(view.require(Report, "3").text) > 32_000
    assert b"plum\npear\n" in map(context.files.get, context.files.stored())


def test_what_is_stored_has_not_changed_without_a_new_format():
    assert TODAYS in Fixture.all(), WHAT_TO_DO
    assert shapes() == TODAYS.shapes.read_text().splitlines(), WHAT_TO_DO


def test_no_field_or_value_of_an_earlier_format_has_gone(fixture):
    gone = set(fixture.shapes.read_text().splitlines()) - set(shapes())
    if fixture.format == 1:  # Its ledgers are converted, which test_changes.py tries.
        gone = {line for line in gone if not line.startswith("ledger.json")}
    assert gone == set()


def test_todays_fixture_has_every_kind_of_record(tmp_path):
    TODAYS.unpack(tmp_path)
    here = {kind for kind, _, _ in rows_in(database_in(tmp_path / DATA))}
    deployed = {each["kind"]["S"] for each in json.loads(TODAYS.deployment.read_text())["items"]}
    kinds = set(record_types()) - NO_LONGER_WRITTEN
    assert (kinds - here, kinds - deployed) == (ONLY_ON_AWS, set())


def test_a_lost_or_changed_field_is_noticed():
    before = {"a": [{"b": 1, "c": None}], "d": "x"}
    assert lost(before, before | {"new": 1}) == []
    assert lost(before, {"a": [{"b": 2}], "d": "x"}) == [".a.0.b", ".a.0.c"]


def test_every_field_survives_in_sqlite(unpacked, tmp_path, environment):
    rows = rows_in(database_in(tmp_path / DATA))
    assert_whole(Installation(environment).context(), rows)


@pytest.mark.slow
def test_every_field_survives_in_dynamodb(unpacked, environment, deployment):
    own, rows = Installation(environment).context(), []
    for item in unpacked.upload(deployment):
        body = item["body"]["S"] or deployment.store.bodies.get(item["version"]["S"])
        rows.append((item["kind"]["S"], item["id"]["S"][1:], body))
    context = deployment.context(own.settings, own.pin)
    assert_whole(context, rows)

    def rename(tx):
        tx.put(tx.require(Task, "1").model_copy(update={"summary": "Renamed."}))

    context.transact(rename)
    assert context.read().require(Task, "1").summary == "Renamed."


def test_its_export_can_be_imported(fixture, environment):
    context = Installation(environment).context()
    with fixture.export.open("rb") as archive:
        counts = read_archive(context.store, context.files, archive, replace=False)
    rows = [(each.kind, each.key, each.body) for each in context.store.everything()]
    assert len(rows) == counts.total() > 100
    assert_whole(context, rows)


@pytest.mark.slow
def test_commands_say_all_that_they_said_then(unpacked, tmp_path, in_process):
    for line, before in unpacked.read_seen()["commands"].items():
        done = in_process(*line.split(), "--json", folder=tmp_path / PROJECT)
        assert (done.returncode, bool(before)) == (0, True), (line, done.stderr)
        assert lost(before, json.loads(done.stdout), line) == []
    flows = json.loads(in_process("workspace.flows", "--json", folder=tmp_path / PROJECT).stdout)
    assert [(each["name"], each["state"]) for each in flows] == [("round-up", "open")]
    assert in_process("workspace.check", folder=tmp_path / PROJECT).returncode == 0


@pytest.mark.slow
def test_work_goes_on(unpacked, tmp_path, environment, twilio, model, stand_in, in_process, caplog):
    assert in_process("approvals.enable", folder=tmp_path).returncode == 0
    del environment["RINGBACK_TELEGRAM_TOKEN"]
    telegram = stand_in(TelegramApi())
    environment["RINGBACK_TELEGRAM_API_URL"] = telegram.url
    with closing(World(tmp_path, environment, twilio, model, unpacked.read_seen()["now"])) as world:
        chat = world.add_chat(telegram)  # It is still paired.
        telegram.next_update_id += 1000
        last = max(task.id for task in world.context.read().scan(Task, "all"))
        chat.say("/new water the figs")
        world.sleep(3600)
        view = world.context.read()
        assert any("figs" in each.description for each in view.scan(Task, State.QUEUED))
        assert world.task(last + 1)
        assert [each.key for each in view.scan(Timer, "pending") if each.at < world.now] == []
        assert {each.state for each in view.scan(Call, "unauthorised")} == {"ended"}
        # A request outlasts a restart only if its task can carry on, as none from format 1 can.
        assert all(world.task(each.task).effort for each in view.scan(Approval, "pending"))
        world.call_with_pin().hang_up()

        first = world.task(1)
        agents = world.installation.data_dir / "agents" / "builtin"
        assert "round the crates up" in str(
            History.find(agents, first.session).conversation.messages
        )
        assert "-(-apples" in (source := tmp_path / PROJECT / "harvest.py").read_text()
        review(world.installation, first, Verb.UNDO)
        assert "return apples // per_crate" in source.read_text()
    assert [each.message for each in caplog.records if each.levelname == "ERROR"] == []


def test_a_fixture_names_nothing_of_the_machine_that_wrote_it(unpacked, tmp_path):
    ours = os.fsencode(unpacked.folder.parents[2])
    files = (each for each in tmp_path.rglob("*") if each.is_file())
    assert [each for each in files if ours in each.read_bytes().replace(bytes(tmp_path), b"")] == []

"""What was revoked stays revoked, by each way of going back to earlier data."""

import sqlite3
from contextlib import closing
from functools import partial

import pytest
from pyotp import TOTP

from ringback_local.machine import releases
from ringback_local.machine.installation import Installation
from ringback_local.upgrades.rollback import take_data_back
from ringback_runtime.access import browsers
from ringback_runtime.access.authenticator import spend
from ringback_runtime.access.guesses import locked_until, reserve_guess
from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.passkeys import has_passkeys
from ringback_runtime.access.senders import access_of
from ringback_runtime.approvals.approval import Approval, are_disabled
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.schedules.timetable import timetable_of
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.store.backups import backup_of, copy_database, copy_into
from ringback_runtime.store.format import FORMAT
from ringback_runtime.store.sqlite import database_in
from ringback_runtime.tasks.report_links import link_to, revoke_links, task_linked_by
from ringback_runtime.tasks.task import State, Task
from tests.data.fixture import AUTHENTICATOR
from tests.support.page import Browser
from tests.support.passkey import Device
from tests.support.telegram_api import TelegramApi


@pytest.fixture
def world(make_world):
    return make_world(authenticator_secret=AUTHENTICATOR)


@pytest.fixture
def chat(world, stand_in):
    return world.add_chat(stand_in(TelegramApi())).pair()


@pytest.fixture
def database(world):
    return database_in(world.installation.data_dir)


@pytest.fixture
def run(world, in_process, tmp_path):
    def run(*arguments):
        done = in_process(*arguments, folder=tmp_path)
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture(params=["failed upgrade", "by hand", "import"])
def back_up(request, world, database, run, tmp_path):
    """Makes a copy of the data, and returns the function that goes back to it."""

    def after_a_trial():
        replace_file(releases.trial_file(world.home), str(tmp_path / "release"))
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute("UPDATE items SET body = json_set(body, '$.colour', 'red')")
            connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
        take_data_back(world.installation.environment)

    def back_up():
        if request.param == "import":
            run("export", "backup.zip")
            return partial(run, "import", "backup.zip", "--replace")
        if request.param == "by hand":  # An earlier release's own way back is this same copy.
            copy_database(database, backup := backup_of(database, FORMAT - 1))
            return partial(copy_into, database, backup)
        copy_database(database, backup_of(database, FORMAT))
        return after_a_trial

    return back_up


def test_a_sender_stays_revoked_and_nobody_else_is(world, chat, run, back_up):
    chat.pair(chat.stranger)
    chat.add_group(senders=[chat.stranger.id, "77"])
    chat.say("/schedule every day at 9am, count the plums", chat.stranger)
    assert timetable_of(world.context.read()).schedules
    go_back = back_up()
    run("revoke", chat.stranger.id)
    run("access.allow", "88")
    go_back()
    assert list(chat.access.paired) == [chat.owner.id]
    assert chat.access.groups[chat.group].senders == ["77"]
    assert timetable_of(world.context.read()).schedules == {}


def test_a_group_and_a_pairing_code_stay_removed(world, chat, run, back_up):
    chat.add_group()
    code = chat.ask_for_code(chat.stranger)
    go_back = back_up()
    run("deny", code)
    chat.edit_access(groups={}, policy="allowlist")
    go_back()
    assert chat.access.groups == {}
    assert chat.access.pending == {}
    assert chat.access.policy == "allowlist"


def test_what_was_signed_out_used_up_or_counted_stays_so(world, chat, back_up):
    transact, code = world.context.transact, TOTP(AUTHENTICATOR).at(int(world.now))
    sign_in = partial(browsers.take_invitation, enrols=False)
    proof = transact(partial(browsers.pair, address="http://localhost", name="mine", spared=()))
    invitation = transact(browsers.invite)
    world.finished_task(rings_back=False)
    world.finished_task(rings_back=False)
    revoked, kept = (transact(partial(link_to, task=world.task(n)))[-48:] for n in (1, 2))
    go_back = back_up()
    transact(lambda tx: browsers.sign_out(tx, browsers.caller_with(tx, proof).origin.sender))
    transact(partial(revoke_links, task="1"))
    assert transact(partial(sign_in, token=invitation))
    assert transact(partial(spend, digits=code))
    while transact(partial(reserve_guess, count="incoming")):
        pass
    go_back()
    view = world.context.read()
    assert browsers.caller_with(view, proof) is None
    assert not sign_in(view, invitation)
    assert task_linked_by(view, revoked) is None
    assert task_linked_by(view, kept).id == 2
    assert not spend(view, code)
    assert locked_until(view, "incoming")


def test_a_verdict_a_stop_and_the_switch_hold(world, chat, run, back_up):
    denied, allowed = world.waiting_task(), world.waiting_task()
    run("task.start", "count the pears")
    world.sleep(0)
    go_back = back_up()
    chat.say(f"no {denied}")
    chat.say(f"yes {allowed}")
    chat.say("/stop 3")
    run("approvals.disable")
    go_back()
    view = world.context.read()
    assert world.approval(denied).state == "denied"
    assert world.approval(allowed).state == "withdrawn"
    assert list(view.scan(Approval, "pending")) == []
    assert view.get(Notice, f"approval:{denied}") is None
    assert [task.id for task in view.scan(Task, State.CANCELLED)] == [3]
    assert are_disabled(view)


@pytest.mark.parametrize("is_lifted", [False, True])
def test_a_lockdown_holds_until_it_is_lifted(world, run, back_up, is_lifted):
    run("task.start", "count the pears")
    go_back = back_up()
    run("lockdown")
    if is_lifted:
        run("lockdown", "--lift")
    go_back()
    assert is_locked_down(world.context.read()) is not is_lifted
    assert world.task().state is State.CANCELLED


def test_another_stores_export_brings_its_senders_and_lifts_no_lockdown(
    world, chat, run, environment, tmp_path
):
    world.finished_task(rings_back=False)
    run("export", "backup.zip")
    environment["RINGBACK_DATA_DIR"] = str(tmp_path / "elsewhere")
    run("access.allow", "88")
    run("lockdown")
    run("import", "backup.zip", "--replace")
    view = Installation(environment).context().read()
    assert list(access_of(view, chat.name).paired) == [chat.owner.id]
    assert is_locked_down(view)


def test_a_backup_keeps_its_age_and_a_damaged_one_holds_up_nothing(world, database, run):
    copy_database(database, backup := backup_of(database, FORMAT - 1))
    replace_file(backup_of(database, 0), "not a database")
    made = backup.stat().st_mtime_ns
    run("lockdown")
    assert is_locked_down(world.context.read())
    assert backup.stat().st_mtime_ns == made


def test_no_passkey_comes_back_and_none_is_forgotten(world, run, back_up):
    stolen, removed, kept = (Device().enrol(Browser(world)) for _ in range(3))
    go_back = back_up()
    run("revoke", stolen.sign_in(Browser(world)).id)
    run("revoke", removed.name)
    later = Device().enrol(Browser(world))
    go_back()
    statuses = [each.knock(Browser(world)).status_code for each in (stolen, removed, later, kept)]
    assert statuses == [409, 409, 409, 200]


def test_going_back_to_before_the_first_passkey_does_not_bring_back_the_tap(world, chat, back_up):
    world.finished_task(rings_back=False)
    go_back = back_up()
    device = Device().enrol(Browser(world))
    go_back()
    assert has_passkeys(world.context.read())
    assert device.knock(Browser(world)).status_code == 409

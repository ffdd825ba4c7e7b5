"""The driver that is started while a chat's messages are still being gathered."""

from contextlib import suppress

import psutil
import pytest

from ringback_local.agents.prestart import KEPT_SECONDS, PrestartedDriver
from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_runtime.tasks.task import Report
from tests.support.telegram_api import TelegramApi
from tests.support.waiting import eventually

DRIVER = "ringback_local.agents.claude.driver"


def drivers(pid=None):
    found = []
    for process in psutil.Process(pid).children():
        with suppress(psutil.Error):
            found += [process] if DRIVER in process.cmdline() else []
    return found


@pytest.fixture
def spare(relay):
    made = PrestartedDriver(relay.installation)
    yield made
    made.stop()


@pytest.fixture
def chat(live, new_drivers, stand_in):
    live.use_fake_claude()
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start(chat_batch_seconds=30)
    live.await_listener(chat)
    return chat.pair()


def test_it_holds_no_credential_and_goes_if_no_task_comes(relay, pair, spare):
    chat = pair(relay)
    chat.say("fix the test")
    spare.look(relay.context)
    chat.say("/stop")
    assert spare.look(relay.context) <= relay.now + 2 + KEPT_SECONDS
    [driver] = eventually(drivers)
    assert API_KEY not in str(driver.environ())
    assert not [name for name in driver.environ() if name.startswith("RINGBACK_")]

    relay.sleep(2 + KEPT_SECONDS)
    assert spare.look(relay.context) is None
    assert not driver.is_running()


def test_a_strangers_message_starts_none(relay, pair, spare):
    chat = pair(relay)
    chat.say("fix the test", chat.stranger)
    spare.look(relay.context)
    assert spare.take(DRIVER) is None


def test_one_that_died_is_not_used(relay, pair, spare):
    pair(relay).say("fix the test")
    spare.look(relay.context)
    [driver] = eventually(drivers)
    driver.kill()
    eventually(lambda: driver.status() == psutil.STATUS_ZOMBIE)
    assert spare.take(DRIVER) is None


def test_a_task_takes_it_and_its_agent_gets_the_runs_own_environment(live, chat):
    chat.say("anything")
    [driver] = eventually(lambda: drivers(live.server.process.pid))
    live.run(cue="list your variables")
    live.task_once("done")
    names = live.installation.context().read().require(Report, "1").text
    assert "ANTHROPIC-API-KEY" in names
    assert "TWILIO" not in names
    assert not driver.is_running()


def test_it_ends_with_a_killed_server(live, chat):
    chat.say("anything")
    [driver] = eventually(lambda: drivers(live.server.process.pid))
    live.server.process.kill()
    live.server.process.communicate()
    eventually(lambda: not driver.is_running() or driver.status() == psutil.STATUS_ZOMBIE)

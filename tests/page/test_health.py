"""The page's health screen: bots, projects, machines, the worker and the address."""

import threading

import psutil
import pytest

from ringback_handlers.page.health import trouble
from ringback_local.server import heartbeat, loop_thread, supervisor
from ringback_runtime.access.browsers import SESSION_SECONDS
from ringback_runtime.access.senders import access_of
from ringback_runtime.settings.schema import Project
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.tasks.machines import Machine, announce
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.waiting import eventually


def telegram_on(browser):
    [check] = (each for each in browser.ask("health")["checks"] if each["name"] == "Telegram")
    return check["status"], check["detail"]


def test_a_bot_is_well_only_while_it_would_answer_someone(world, browser, stand_in):
    def disable(tx):
        tx.put(access_of(tx, "telegram").model_copy(update={"policy": "disabled"}))

    chat = world.add_chat(stand_in(TelegramApi()))
    advice = "Nobody is paired; with Ringback running, write to the bot."
    assert telegram_on(browser) == ("warn", advice)
    chat.pair()
    assert telegram_on(browser) == ("ok", "No problem is known.")
    world.context.transact(disable)
    advice = "The bot ignores everyone; run: ringback access.policy pairing"
    assert telegram_on(browser) == ("warn", advice)


def check(browser, name):
    [found] = (each for each in browser.ask("health")["checks"] if each["name"] == name)
    return found["status"], found["detail"]


def test_a_project_whose_folder_is_gone_is_not_ok(world, browser, tmp_path):
    (folder := tmp_path / "pears").mkdir()
    world.home.set_project("orchard", None)
    world.home.set_project("old pears", Project(path=folder))
    assert (check(browser, "Projects"), trouble(world.context.read())) == (("ok", "old pears"), [])
    folder.rmdir()
    words = (
        "The folder of old pears is gone. Put it back, or run: ringback project.remove 'old pears'"
    )
    assert check(browser, "Projects") == ("fail", words)
    assert trouble(world.context.read()) == [words]


def test_a_machine_that_is_stuck_or_falls_silent_is_trouble_within_a_minute(world):
    def join(name, **more):
        offer = Machine(installation=name, projects=[], **more)
        world.context.transact(lambda tx: announce(tx, name, offer))

    world.home.set_project("orchard", None)
    join("desk", is_stuck=True)
    assert "The worker on desk is stuck" in trouble(world.context.read())[0]
    join("desk")
    world.sleep(35)
    assert trouble(world.context.read()) == []
    world.sleep(10)
    assert "desk has stopped answering" in trouble(world.context.read())[0]
    world.sleep(60)
    assert "desk is offline" in trouble(world.context.read())[0]
    join("laptop")
    assert trouble(world.context.read()) == []


def test_a_worker_tells_its_deployment_of_a_folder_that_is_gone(deployed):
    deployed.start()
    (path := deployed.orchard.path).rename(moved := path.with_name("moved"))
    eventually(lambda: "orchard is gone on desk" in str(trouble(deployed.view())))
    moved.rename(path)
    eventually(lambda: trouble(deployed.view()) == [])


def test_a_server_whose_loops_have_stopped_is_not_green_until_they_go_on(live):
    def troubles():
        return trouble(live.installation.context().read())

    live.shorten(supervisor, "_CHECK_SECONDS", 0.2)
    live.shorten(heartbeat, "_SILENT_SECONDS", 2)
    live.start()
    server = psutil.Process(live.server.process.pid)
    server.suspend()  # As Ctrl-Z does. The web process has a session of its own, and goes on.
    try:
        eventually(troubles)
        assert troubles()[0] == "The worker is stuck, so no task can start. Restart Ringback."
        assert Terminal(live.environment).checks()["server"][0] == "fail"
    finally:
        server.resume()
    eventually(lambda: troubles() == [])


@pytest.mark.parametrize("fault", ["hangs", "fails"])
def test_a_loop_that_hangs_or_keeps_failing_is_stuck(world, monkeypatch, fault):
    def loop(context):
        if fault == "fails" and not is_mended.is_set():
            raise Unavailable("the store is locked")
        is_mended.wait()
        return context.clock.time()

    monkeypatch.setattr(loop_thread, "_STUCK_SECONDS", 0.2)
    monkeypatch.setattr(loop_thread, "_SWEEP_SECONDS", 0.02)
    is_mended = threading.Event()
    thread = loop_thread.LoopThread(world.installation, "test", loop)
    try:
        eventually(lambda: thread.is_stuck)
        is_mended.set()
        eventually(lambda: not thread.is_stuck)
    finally:
        is_mended.set()
        thread.stop()


def test_the_page_says_what_a_changing_address_costs(world, browser):
    assert check(browser, "Address")[0] == "ok"
    world.home.set("tunnel", "cloudflared")
    status, detail = check(browser, "Address")
    assert (status, detail) == ("warn", browser.ask("notifications")["address_advice"])
    for words in ("sign in", "installed app", "notifications", "passkeys", "setup --only address"):
        assert words in detail


def test_a_browser_is_warned_in_the_last_week_of_its_sign_in(world, browser):
    ends_at = world.now + SESSION_SECONDS
    assert browser.ask("notifications")["sign_in_ends_at"] is None
    world.now = ends_at - 6 * 24 * 3600
    assert browser.ask("notifications")["sign_in_ends_at"] == ends_at

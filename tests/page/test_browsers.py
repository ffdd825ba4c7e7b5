"""Telling signed-in browsers apart, and telling a signed-out one why."""

from functools import partial

from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.access.browsers import SEEN_SECONDS, SESSION_SECONDS
from ringback_runtime.lockdown import lift_lockdown, lock_down
from tests.support.page import Browser
from tests.support.passkey import Device

STRANGER = "This browser is not signed in."


def why(browser, **headers):
    reply = browser.request("browsers", **headers)
    assert reply.status_code == 401
    return reply.json["problem"]


def test_each_has_its_name_address_last_sighting_and_passkey(world, browser, terminal):
    local, begun = Browser(world, "http://127.0.0.1:7464").sign_in(), world.now
    local.ask("rename-browser", name=" Work\n laptop ")
    for name in ("x" * 41, "mine\x1b[2J", "a\u202eb"):
        assert local.request("rename-browser", {"name": name}).status_code == 409
    for seconds in (SEEN_SECONDS, SEEN_SECONDS - 1):
        world.sleep(seconds)
        local.ask("pulse", is_watching=True)
    Device().enrol(browser)
    facts = ("name", "address", "seen", "has_passkey", "is_this")
    assert [[each[fact] for fact in facts] for each in browser.ask("browsers")["browsers"]] == [
        ["Safari on iPhone", PUBLIC_URL, world.now, True, True],
        ["Work laptop", "http://127.0.0.1:7464", begun + SEEN_SECONDS, False, False],
    ]
    assert f"{local.id} (Work laptop, Safari on iPhone)" in terminal.output("access.list")


def test_another_link_renews_a_browser_instead_of_listing_it_twice(world, browser):
    was = browser.id
    world.now += SESSION_SECONDS - 1
    browser.sign_in()
    world.now += SESSION_SECONDS - 1
    assert [each["id"] for each in browser.ask("browsers")["browsers"]] == [was]


def test_a_signed_out_browser_is_told_why_and_nobody_else_is(world, browser, terminal):
    world.now += SESSION_SECONDS
    left, revoked, oldest = (Browser(world).sign_in() for _ in range(3))
    left.ask("sign-out")
    terminal.output("revoke", revoked.id)
    *_, newest = [Browser(world).sign_in() for _ in range(20)]
    world.context.transact(partial(lock_down, by="test"))
    assert why(Browser(world)) == STRANGER
    world.sleep(5)
    lift_lockdown(world.context, "test")
    reasons = {
        browser: "has expired",
        left: "You signed out",
        revoked: "revoked at the terminal",
        oldest: "made way for a newer one",
        newest: "locked down",
    }
    for each, reason in reasons.items():
        assert reason in why(each)
        assert {why(each, cookie=None), why(each, **{"x-ringback-key": None})} == {STRANGER}

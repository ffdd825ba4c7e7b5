"""Who gets in to the page. Each refusal also leaves the store as it was."""

import secrets

import pytest

from ringback_handlers.page.entry import OPERATIONS
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.access.browsers import INVITATION_SECONDS, SESSION_SECONDS, invite
from ringback_runtime.lockdown import lift_lockdown
from tests.support.page import Browser

LOCAL = "http://127.0.0.1:7464"


def statuses(world, browser, **headers):
    before, body = world.stored(), {"id": secrets.token_hex(8), "text": "fix it"}
    found = {browser.request(name, body, **headers).status_code for name in [*OPERATIONS, "other"]}
    assert world.stored() == before
    return found


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"cookie": None}, 401),
        ({"x-ringback-key": None}, 401),
        ({"x-ringback-key": "\xe9" * 43}, 401),
        ({"cookie": "__Host-ringback=guess"}, 401),
        ({"origin": None}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "https://evil.test"}, 403),
        ({"origin": f"{PUBLIC_URL}.evil.test"}, 403),
        ({"origin": "http://127.0.0.1:3000", "host": "127.0.0.1:7464"}, 403),
        ({"origin": "http://evil.test:7464", "host": "evil.test:7464"}, 421),
        ({"host": "localhost.evil.test"}, 421),
    ],
)
def test_every_request_needs_both_secrets_and_our_own_address(world, browser, headers, status):
    assert statuses(world, browser, **headers) == {status}
    assert browser.ask("tasks") == {"tasks": []}


def test_loopback_is_not_trusted_and_its_sign_in_is_good_only_there(world):
    assert statuses(world, Browser(world, LOCAL)) == {401}
    local = Browser(world, LOCAL).sign_in()
    assert local.ask("tasks") == {"tasks": []}
    assert statuses(world, Browser(world, LOCAL)) == {401}
    cookie = f"__Host-ringback={local.headers['cookie'].rpartition('=')[2]}"
    assert statuses(world, local, origin=PUBLIC_URL, cookie=cookie) == {401}


def test_a_form_from_another_site_is_refused(browser):
    reply = browser.client.post("/page/sign-out", data="{}", headers=browser.headers)
    assert (reply.status_code, browser.ask("tasks")) == (415, {"tasks": []})


def test_the_cookie_is_secure_and_neither_secret_is_stored(world, browser):
    name, *attributes = browser.set_cookie.split("; ")
    assert name.startswith("__Host-")
    assert {"Secure", "HttpOnly", "SameSite=Strict", "Path=/"} <= set(attributes)
    kept = str(world.stored())
    assert not any(s in kept for s in (name.partition("=")[2], browser.headers["x-ringback-key"]))


def test_files_are_public_but_strict_and_only_for_our_own_host(world):
    page = world.client.get("/")
    policy = page.headers["content-security-policy"]
    assert (page.mimetype, "default-src 'none'" in policy) == ("text/html", True)
    assert ("unsafe" in policy, "frame-ancestors 'none'" in policy) == (False, True)
    assert world.client.get("/", headers={"host": "evil.test"}).status_code == 421
    for path in ("/page/tasks", "/page/..%2Fentry.py", "/page/entry.py", "/page/", "/page"):
        assert world.client.get(path).status_code == 404


def test_a_link_works_once_and_not_for_long(world):
    def sign_in_with(token):
        return Browser(world).request("sign-in", {"token": token}).status_code

    first, second = world.context.transact(invite), world.context.transact(invite)
    assert first not in str(world.stored())
    assert [sign_in_with(each) for each in ("", "\xe9", first, first)] == [401, 401, 200, 401]
    world.sleep(INVITATION_SECONDS)
    assert sign_in_with(second) == 401


def test_a_session_ends_with_time_or_by_signing_out(world, browser):
    other = Browser(world).sign_in()
    browser.ask("sign-out")
    assert (statuses(world, browser), len(other.ask("browsers")["browsers"])) == ({401}, 1)
    world.sleep(SESSION_SECONDS)
    assert statuses(world, other) == {401}


def test_a_lockdown_signs_every_browser_out_and_voids_links(world, browser, terminal):
    token = world.context.transact(invite)
    browser.say("lockdown")
    world.sleep(5)
    assert statuses(world, browser) == {401}
    lift_lockdown(world.context, "test")
    assert statuses(world, browser) == {401}
    assert Browser(world).request("sign-in", {"token": token}).status_code == 401
    assert Browser(world).sign_in().ask("tasks") == {"tasks": []}


def test_revoking_one_drops_its_unsent_words_and_its_schedules(world, browser, terminal):
    other = Browser(world).sign_in()
    browser.say("every day at 9, tidy the shed")
    browser.line("chedule 1")
    browser.say("delete everything")
    assert f"{browser.id} (Safari on iPhone)" in terminal.output("access.list")
    assert "schedules are removed" in terminal.output("revoke", browser.id.upper())
    world.sleep(10)
    assert (statuses(world, browser), other.ask("tasks")) == ({401}, {"tasks": []})


def test_a_browser_cannot_be_admitted_like_a_sender_and_confuses_no_bot(
    world, browser, terminal, pair
):
    assert "ringback open" in terminal.failure("access.allow", "x", "--provider", "web")
    pair(world)
    assert "of telegram is now" in terminal.output("access.policy", "allowlist")


def test_the_oldest_browser_makes_way_but_one_that_signed_out_goes_first(world, browser):
    others = [Browser(world).sign_in() for _ in range(19)]
    others[5].ask("sign-out")
    Browser(world).sign_in()
    assert len(browser.ask("browsers")["browsers"]) == 20
    Browser(world).sign_in()
    assert statuses(world, browser) == {401}


def test_later_sign_ins_stop_no_schedule(world, browser):
    browser.say("every day at 9, tidy the shed")
    for _ in range(25):
        Browser(world).sign_in()
    world.sleep(24 * 3600)
    assert world.task().description == "tidy the shed"


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b'{"id": "a", "text": "\\ud800"}', b"[" * 9999]
)
def test_a_bad_body_is_refused(world, browser, body):
    before, headers = world.stored(), browser.headers | {"content-type": "application/json"}
    for name in ("say", "task", "call", "answer", "download", "sign-in"):
        assert browser.client.post(f"/page/{name}", data=body, headers=headers).status_code in (
            400,
            409,
        )
    assert world.stored() == before

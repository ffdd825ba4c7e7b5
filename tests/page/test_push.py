"""Web Push as a step of the ladder, with a loopback push service that decrypts what it is sent."""

import hashlib
import json
from datetime import UTC, datetime
from functools import partial

import pytest
import requests

from ringback_handlers.background import forget_what_is_old
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.access.browsers import SESSION_SECONDS, invite
from ringback_runtime.access.origin import PAGE
from ringback_runtime.access.senders import access_of
from ringback_runtime.channels import web_push
from ringback_runtime.delivery.alerts import alert
from ringback_runtime.delivery.pushes import Push
from ringback_runtime.delivery.script_messages import take_message
from ringback_runtime.lockdown import lift_lockdown, lock_down
from ringback_runtime.page import pusher
from ringback_runtime.page.feed import note_watching
from tests.support.page import Browser
from tests.support.push_service import PushService
from tests.support.waiting import eventually

KEY = "a-long-and-random-push-key"


@pytest.fixture
def service():
    with PushService() as running:
        yield running
    assert running.violations == []


@pytest.fixture
def world(make_world, service):
    return make_world(push_key=KEY, push_services=service.url)


def subscribe(browser, service):
    given = service.subscribe(browser.ask("push-key")["key"])
    browser.ask("subscribe", **given)
    return given


@pytest.fixture
def phone(browser, service):
    subscribe(browser, service)
    return browser


def titles(service):
    return [each["title"] for each in service.pushes]


def tell(world, text="The backup failed", priority="normal"):
    world.context.transact(lambda tx: take_message(tx, text, priority))
    world.sleep(0)


def test_each_kind_of_notice_is_pushed_with_its_screen_and_nothing_private(world, phone, service):
    claim = world.task_from(phone)
    code = world.ask(claim)
    world.sleep(0)
    phone.say(f"no {code}")
    world.finish(claim)
    world.sleep(0)
    world.desk_prompt()
    world.sleep(30)
    tell(world)
    world.context.transact(lambda tx: alert(tx, "pin", "Someone is guessing your PIN."))
    world.sleep(0)
    assert [{**each, "tag": len(each["tag"])} for each in service.pushes] == [
        {"title": "An agent is waiting for you", "screen": "#task/1", "tag": 16},
        {"title": "A task has a result", "screen": "#task/1", "tag": 16},
        {"title": "An agent is waiting for you", "screen": "#home", "tag": 16},
        {"title": "You have a message", "screen": "#chat", "tag": 16},
        {"title": "Security alert", "screen": "#chat", "tag": 16},
    ]


def test_a_push_is_not_read_so_the_next_step_comes_at_its_time(world, phone, service, pair):
    chat = pair(world)
    world.finish(world.task_from(phone))
    world.sleep(59)
    assert (titles(service), world.result_owed().may_be_known) == (["A task has a result"], False)
    world.sleep(2)
    assert world.result_owed() is None
    chat.wait_for("Task 1 in orchard is done")


@pytest.mark.parametrize("status", [400, 410, 503])
def test_the_next_step_does_not_wait_for_a_push_that_failed(world, phone, service, pair, status):
    chat = pair(world)
    service.mishaps.append((status, {}))
    world.finish(world.task_from(phone))
    world.sleep(0)
    assert world.result_owed() is None
    chat.wait_for("Task 1 in orchard is done")
    world.sleep(3600)
    assert (service.pushes, world.stored("push")) == ([], [])


def test_work_from_a_chat_app_is_pushed_only_if_it_goes_unanswered(world, phone, service, pair):
    claim = world.task_from(chat := pair(world))
    code = world.ask(claim)
    world.sleep(59)
    assert service.pushes == []
    world.sleep(2)
    chat.say(f"no {code}")
    world.finish(claim)
    world.sleep(600)
    assert titles(service) == ["An agent is waiting for you"]


def test_a_push_waits_while_the_page_is_watched_and_goes_once_it_is_not(world, phone, service):
    claim = world.task_from(phone)
    world.context.transact(note_watching)
    world.ask(claim)
    world.sleep(40)
    assert service.pushes == []
    world.sleep(6)
    assert len(service.pushes) == 1

    world.context.transact(note_watching)
    tell(world)
    assert len(service.pushes) == 1
    phone.ask("away")
    world.sleep(0)
    assert len(service.pushes) == 2


def test_a_tab_left_open_holds_a_push_for_a_minute_and_an_alert_not_at_all(world, phone, service):
    world.context.transact(note_watching)
    tell(world)
    world.context.transact(lambda tx: alert(tx, "pin", "Someone is guessing your PIN."))
    for _ in range(3):
        world.context.transact(note_watching)
        world.sleep(19)
        assert titles(service) == ["Security alert"]
    world.context.transact(note_watching)
    world.sleep(4)
    assert titles(service) == ["Security alert", "You have a message"]


def test_what_was_read_on_the_page_is_never_pushed(world, phone, service):
    claim = world.task_from(phone)
    world.context.transact(note_watching)
    world.finish(claim)
    phone.ask("read", lines=[phone.line("plums are ripe")["key"]])
    world.sleep(600)
    assert (service.requests, world.stored("push")) == ([], [])


def test_quiet_hours_hold_back_all_but_what_is_urgent(world, phone, service):
    hour = datetime.fromtimestamp(world.now, UTC).hour
    world.home.set("time_zone", "UTC")
    world.home.set("quiet_hours", f"{hour:02}:00-{hour + 2:02}:00")
    world.finish(world.task_from(phone))
    tell(world, priority="urgent")
    world.sleep(3600)
    assert titles(service) == ["You have a message"]
    world.sleep(3600)
    assert titles(service) == ["You have a message", "A task has a result"]


def test_a_push_is_retried_only_for_the_browser_that_lacks_it(world, phone, service):
    subscribe(other := Browser(world).sign_in(), service)
    service.mishaps.append((429, {"Retry-After": "100"}))
    tell(world)
    problems = {each.ask("notifications")["problem"] for each in (phone, other)}
    assert problems == {"", "127.0.0.1 answered 429"}
    world.sleep(99)
    assert len(service.requests) == 2
    world.sleep(2)
    assert (len(service.requests), len({each["tag"] for each in service.pushes})) == (3, 1)
    assert (len(service.pushes), world.stored("push")) == (2, [])
    assert {each.ask("notifications")["problem"] for each in (phone, other)} == {""}


def test_retries_end_after_a_day(world, phone, service):
    service.mishaps += [(500, {})] * 100
    tell(world, priority="low")
    world.sleep(26 * 3600)
    assert (len(service.requests), world.stored("push")) == (30, [])


def test_a_push_whose_sender_died_is_sent_again(world, phone, service):
    world.context.transact(lambda tx: alert(tx, "pin", "Someone is guessing your PIN."))
    [queued] = world.context.read().scan(Push, "queued")
    assert world.context.transact(partial(pusher._take, key=queued.key))
    world.sleep(30)
    assert service.pushes == []
    world.sleep(30)
    assert titles(service) == ["Security alert"]


def revoke(world, phone):
    def unpair(tx, who=phone.id):
        del (access := access_of(tx, PAGE.bot)).paired[who]
        tx.put(access)

    world.context.transact(unpair)


def lock_and_lift(world, _phone):
    world.context.transact(lambda tx: lock_down(tx, "test"))
    world.sleep(60)
    lift_lockdown(world.context, "test")
    world.sleep(5)


@pytest.mark.parametrize(
    "end",
    [
        lambda world, phone: phone.ask("unsubscribe"),
        lambda world, phone: phone.ask("sign-out"),
        lambda world, phone: setattr(world, "now", world.now + SESSION_SECONDS),
        revoke,
        lock_and_lift,
    ],
    ids=["off", "sign-out", "expiry", "revoke", "lockdown"],
)
def test_a_subscription_ends_with_its_sign_in(world, browser, service, end):
    endpoint = subscribe(browser, service)["endpoint"]
    world.context.transact(lambda tx: alert(tx, "pin", "This was queued before the end."))
    end(world, browser)
    Browser(world).sign_in()
    tell(world)
    world.sleep(600)
    forget_what_is_old(world.context)
    assert (service.requests, endpoint in str(world.stored())) == ([], False)


@pytest.mark.parametrize("status", [404, 410])
def test_a_subscription_that_its_service_has_dropped_ends(world, phone, service, status):
    service.mishaps.append((status, {}))
    tell(world)
    tell(world, "And so did the restore")
    assert (len(service.requests), phone.ask("notifications")["endpoint_hash"]) == (1, None)


def test_a_browser_that_signs_in_again_gets_each_push_once(world, browser, service):
    given = subscribe(browser, service)
    (again := Browser(world).sign_in()).ask("subscribe", **given)
    tell(world)
    assert len(service.pushes) == 1
    expected = hashlib.sha256(given["endpoint"].encode()).hexdigest()
    assert again.ask("notifications")["endpoint_hash"] == expected


def test_a_subscription_ends_when_the_page_moves_but_not_while_its_tunnel_is_down(world, service):
    subscribe(Browser(world).sign_in(), service)
    subscribe(Browser(world, "http://localhost:7464").sign_in(), service)
    del world.home.environment["RINGBACK_PUBLIC_URL"]
    for public_url, reached in (("", 2), ("https://new.example.test", 1)):
        world.home.set("public_url", public_url)
        service.pushes.clear()
        tell(world, f"For {reached} browsers")
        assert len(service.pushes) == reached


def test_a_damaged_key_is_made_again(make_world):
    home = make_world().home
    home.push_key_file.write_bytes(b"\xff\0")
    assert home.settings().push_key is None
    home.make_push_key()
    assert home.settings().push_key


def test_a_test_goes_to_the_browser_that_asked_though_it_is_watching(world, phone, service):
    other = Browser(world).sign_in()
    assert other.request("test-push").status_code == 409
    subscribe(other, service)
    world.context.transact(note_watching)
    other.ask("test-push")
    assert other.ask("notifications")["is_testing"]
    world.sleep(0)
    assert titles(service) == ["Notifications work"]
    assert not other.ask("notifications")["is_testing"]


def test_only_a_known_push_service_is_taken(world, browser, service):
    given = service.subscribe(browser.ask("push-key")["key"])
    for endpoint in (
        "https://push.example.test/a",
        "http://fcm.googleapis.com/a",
        "https://fcm.googleapis.com:8443/a",
        "https://fcm.googleapis.com.example.test/a",
        "https://fcm.googleapis.com@example.test/a",
        "https://example.test/https://fcm.googleapis.com/a",
        "https://example.test#.push.apple.com/a",
        f"{service.url}0/a",
        f"{service.url}/a\nb",
        f"{service.url}/{'a' * 2000}",
    ):
        reply = browser.request("subscribe", given | {"endpoint": endpoint})
        assert (reply.status_code, "not a known one" in reply.text) == (409, True), endpoint
    for keys in ({"p256dh": "B" * 87}, {"p256dh": "é"}, {"auth": "short"}):
        assert "not valid" in browser.request("subscribe", given | keys).text
    assert world.stored("push_subscriptions") == []
    for endpoint in (  # These are only checked: nothing is sent.
        "https://fcm.googleapis.com/fcm/send/d1-a:APA91b_x",
        "https://updates.push.services.mozilla.com/wpush/v2/gAAAAAB-x_=",
        "https://web.push.apple.com/QGx-_9",
        "https://wns2-db5p.notify.windows.com/w/?token=BQYA%2bx%3d",
    ):
        recipient = web_push.Recipient(**given | {"endpoint": endpoint})
        web_push.require_usable(world.context.settings, recipient)


def test_a_service_that_is_no_longer_listed_is_not_called(make_world, service):
    world = make_world(push_key=KEY)
    world.home.set("push_services", service.url)
    subscribe(Browser(world).sign_in(), service)
    world.home.set("push_services", "")
    tell(world)
    assert service.requests == []


def test_a_redirect_is_not_followed(world, phone, service):
    service.mishaps.append((307, {"Location": f"{service.url}/elsewhere"}))
    tell(world)
    world.sleep(600)
    assert (len(service.requests), "307" in phone.ask("notifications")["problem"]) == (1, True)


def page_on(host):
    """Signs in to a running Ringback, and returns a function that makes the page's requests."""
    wire = host.gateway if hasattr(host, "gateway") else host.server.wire
    headers = {"Content-Type": "application/json", "Origin": PUBLIC_URL}
    headers["Host"] = PUBLIC_URL.partition("://")[2]
    token = host.installation.context().transact(invite)
    body = json.dumps({"token": token}).encode()
    if wire is getattr(host, "gateway", None):
        reply = wire.request("POST", f"{PUBLIC_URL}/page/sign-in", headers, body)
        cookie, key = reply["cookies"][0], json.loads(reply["body"])["key"]
    else:
        reply = requests.post(f"http://{wire.address}/page/sign-in", body, headers=headers)
        cookie, key = reply.headers["set-cookie"], reply.json()["key"]
    headers |= {"Cookie": cookie.partition(";")[0], "X-Ringback-Key": key}

    def ask(operation, **body):
        url = f"{PUBLIC_URL}/page/{operation}"
        status, text = wire.deliver(url, headers, json.dumps(body).encode())
        assert status == 200, text
        return json.loads(text)

    return ask


def test_either_host_makes_its_own_key_keeps_it_secret_and_sends_a_push(either_host, service):
    host = either_host
    host.start(push_services=service.url)
    ask = page_on(host)
    key = ask("push-key")["key"]
    given = service.subscribe(key)
    ask("subscribe", **given)
    if deployment := host.installation.deployment:
        secret = deployment.vault.read()[0]["push_key"]
        assert secret not in host.everything_kept()
        host.deploy()
    else:
        host.server.stop()
        host.start(push_services=service.url)
        secret = (home := host.installation.home).push_key_file.read_text()
        edited = [each.read_text() for each in home.path.glob("*.toml")]
        assert "push_key" not in str(edited)  # An earlier release would refuse to start.
    host.installation.context().transact(lambda tx: take_message(tx, "It failed", "low"))
    eventually(lambda: service.pushes)
    assert (titles(service), service.requests[0][1]["Urgency"]) == (["You have a message"], "low")
    assert secret not in host.everything_kept()
    log = host.log if deployment else host.server.log
    assert given["endpoint"].rpartition("/")[2] not in log.read_text()

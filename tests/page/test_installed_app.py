"""The page as an installed app: its manifest, service worker and notifications, in Chromium.

Chromium cannot subscribe without Google's push service, so a script plays its push manager. What
Ringback then sends is decrypted on loopback, and handed to the real worker.
"""

import json
import struct

import pytest
from playwright.sync_api import expect

from ringback_runtime.delivery.pushes import subscriptions_of
from ringback_runtime.page.feed import is_watched
from tests.support.browser import assert_accessible, go, press, shows, signed_in
from tests.support.page import IPHONE
from tests.support.push_service import PushService
from tests.support.waiting import eventually

PUSH_MANAGER = """
const held = () => {
  const given = JSON.parse(localStorage.held ?? "null");
  const toJSON = () => ({endpoint: given.endpoint, keys: given});
  return given && {...given, toJSON, unsubscribe: async () => localStorage.removeItem("held")};
};
PushManager.prototype.getSubscription = async () => held();
PushManager.prototype.subscribe = async ({applicationServerKey}) => {
  localStorage.held = JSON.stringify(await subscribeAtService(applicationServerKey));
  return held();
};
"""
# Chromium forgets a notification if it is asked for the list while that one is on its way.
COUNT_SHOWN = """() => {
  const show = registration.showNotification.bind(registration);
  self.shown = 0;
  registration.showNotification = (...given) => show(...given).then(() => shown++);
}"""
SHOWN = "async () => (await registration.getNotifications()).map(each => [each.title, each.data])"
TAP = """async () => {
  const [notification] = await registration.getNotifications();
  const tap = new NotificationEvent("notificationclick", {notification});
  tap.waitUntil = (work) => work.catch(() => {});  // Only a real tap may focus a window.
  dispatchEvent(tap);
}"""
HIDE = """() => {
  Object.defineProperty(document, "hidden", {value: true, configurable: true});
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_the_manifests_icons_are_served_at_their_sizes(world, browser):
    def fetched(name):
        return browser.client.get(f"/page/{name}", headers=browser.headers)

    manifest = fetched("manifest.webmanifest")
    assert manifest.mimetype == "application/manifest+json"
    icons = [*json.loads(manifest.text)["icons"], {"src": "icon-180.png", "sizes": "180x180"}]
    for icon in icons:
        reply = fetched(icon["src"])
        size = "{}x{}".format(*struct.unpack(">II", reply.data[16:24]))
        assert (reply.mimetype, size) == ("image/png", icon["sizes"])
    policy = fetched("worker.js").headers["content-security-policy"]
    assert ("unsafe" in policy, policy.endswith("trusted-types worker")) == (False, True)


@pytest.fixture
def service():
    with PushService() as running:
        yield running
    assert running.violations == []


def test_turn_on_be_notified_tap_and_lose_the_server(bare, new_tab, service, photograph):
    def view():
        return bare.installation.context().read()

    def deliver(count):
        eventually(lambda: tab.wait_for_timeout(20) or len(service.pushes) == count)
        data = json.dumps(service.pushes[-1])
        about = {"origin": origin, "registrationId": registrations[0]["registrationId"]}
        protocol.send("ServiceWorker.deliverPushMessage", about | {"data": data})
        eventually(lambda: worker.evaluate("shown") == count)
        return worker.evaluate(SHOWN)

    bare.start(push_services=service.url)
    tab, registrations = new_tab(permissions=["notifications"]), []
    tab.expose_function("subscribeAtService", service.subscribe)
    tab.add_init_script(PUSH_MANAGER)
    with tab.context.expect_event("serviceworker") as started:
        signed_in(tab, bare)
    worker, origin = started.value, tab.evaluate("location.origin")
    protocol = tab.context.new_cdp_session(tab)
    protocol.on(
        "ServiceWorker.workerRegistrationUpdated",
        lambda event: registrations.extend(event["registrations"]),
    )
    protocol.send("ServiceWorker.enable")
    found = protocol.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {each["errorId"] for each in found} <= {"in-incognito"}
    worker.evaluate(COUNT_SHOWN)

    shows(tab, "Know when you are needed")
    photograph(tab, "hint")
    press(tab, "Turn on notifications")
    expect(tab.get_by_text("Know when you are needed")).to_be_hidden()
    go(tab, "Settings")
    press(tab, "Send a test")
    assert deliver(1) == [["Notifications work", "#home"]]
    shows(tab, "Sent.")
    assert_accessible(tab)
    photograph(tab, "notifications")

    service.devices.clear()  # The service forgets the browser, which is mended when it is opened.
    press(tab, "Send a test")
    shows(tab, "subscription had ended")
    tab.reload()
    shows(tab, "Turn off")
    eventually(lambda: worker.evaluate(SHOWN) == [])

    tab.evaluate(HIDE)
    eventually(lambda: not is_watched(view()))
    bare.perform("dispatch_task", description="count", project="orchard", agent="builtin")
    assert deliver(2) == [["A task has a result", "#task/1"]]
    worker.evaluate(TAP)
    expect(tab.get_by_role("heading", level=1)).to_have_text("Task 1")

    tab.reload()
    go(tab, "Settings")
    press(tab, "Turn off")
    shows(tab, "Turn on notifications")
    assert subscriptions_of(view()).browsers == {}
    go(tab, "Health")
    shows(tab, "All is well")
    photograph(tab, "health")
    bare.kill_everything()
    shows(tab, "Ringback cannot be reached")
    expect(tab.get_by_text("OK", exact=True)).to_have_count(0)
    assert_accessible(tab)
    photograph(tab, "health-lost")

    tab.reload()
    shows(tab, "moved to another address")
    assert tab.evaluate("caches.keys()") == []
    photograph(tab, "offline")
    bare.server.start()
    press(tab, "Try again")
    shows(tab, "All is well")


def test_an_iphone_is_told_how_to_install_and_what_a_changing_address_costs(
    bare, new_tab, photograph
):
    bare.start()
    tab = new_tab(user_agent=IPHONE)
    tab.add_init_script("delete window.PushManager")  # As in Safari, outside the installed app.
    signed_in(tab, bare)
    press(tab, "Dismiss: Add Ringback to your Home Screen")
    expect(tab.get_by_text("Add Ringback to your Home Screen")).to_be_hidden()
    bare.installation.home.set("public_url", "https://plum.trycloudflare.com")
    tab.reload()
    shows(tab, "This address will change")
    tab.get_by_role("link", name="See how").click()
    for words in ("ringback setup --only address", "only from the installed app", "own sign-in"):
        shows(tab, words)
    assert_accessible(tab)
    tab.get_by_text("own sign-in").scroll_into_view_if_needed()
    photograph(tab, "install")
    (path := bare.orchard.path).rename(path.with_name("moved"))
    go(tab, "Health")
    shows(tab, "Work is held up")
    photograph(tab, "health-failing")

"""The owner's page in a real Chromium, which can reach nothing but what a test gives it."""

import base64
import gzip
import os
import re
import shutil
from contextlib import ExitStack, contextmanager, suppress

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.downloads import PAGE_TOOLS
from tests.support.terminal import Terminal
from tests.support.waiting import PATIENCE_SECONDS

SIZES = {
    "phone": {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True},
    "desktop": {"viewport": {"width": 1200, "height": 780}},
}
_OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
_NOTE_IF_DISARMED = """() => addEventListener(
  "click", ({ target }) => window.wasDisarmed = !!target.closest("[aria-disabled=true]"),
  { capture: true, once: true })"""


def link_in(text):
    return re.search(r"https?://\S+/#sign-in/[\w-]+", text)[0]


def sign_in_link(environment, *options):
    return link_in(Terminal(environment).output("open", *options))


@contextmanager
def chromium(*flags):
    """Gives a function that opens a tab in a new profile. A script's error fails the test."""
    if not (program := shutil.which("chromium", path=os.environ["PATH"])):
        pytest.skip("install chromium")
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    faults = []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    with sync_playwright() as playwright, ExitStack() as stack:
        browser = playwright.chromium.launch(executable_path=program, args=[_OFFLINE, *flags])
        stack.callback(browser.close)

        def new_tab(size="phone", **options):
            tab = browser.new_context(**SIZES[size], **options).new_page()
            tab.set_default_timeout(PATIENCE_SECONDS * 1000)
            tab.on("pageerror", faults.append)
            tab.on("console", note)
            return tab

        yield new_tab
    assert not faults, faults


def through_gateway(tab, gateway):
    """Has the tab's requests answered by a deployment."""

    def forward(route, request):
        headers = request.all_headers() | {"host": request.url.split("/")[2]}
        reply = gateway.request(
            request.method, request.url, headers, request.post_data_buffer or b""
        )
        cookies = {"set-cookie": "\n".join(reply["cookies"])} if "cookies" in reply else {}
        body = base64.b64decode(reply["body"]) if reply.get("isBase64Encoded") else reply["body"]
        if reply["headers"].pop("content-encoding", None):
            body = gzip.decompress(body)
        route.fulfill(status=reply["statusCode"], headers=reply["headers"] | cookies, body=body)

    tab.context.route("**/*", forward)


def signed_in(tab, live, *options):
    tab.goto(sign_in_link(live.server.environment, *options))
    expect(tab.get_by_role("heading", level=1)).to_have_text("Home")
    return tab


def go(tab, screen):
    """Opens a screen by its tab, or on a phone by way of Settings if it has none."""
    link = tab.get_by_role("navigation").get_by_role("link", name=screen)
    if not link.count():
        go(tab, "Settings")
        link = tab.get_by_role("main").get_by_role("link", name=screen, exact=True)
    link.click()
    expect(tab.get_by_role("heading", level=1)).to_have_text(screen)


def press(tab, name):
    """Presses a button, and again if it moved just then and so took no tap."""
    button = tab.get_by_role("button", name=name, exact=True)
    while True:
        button.evaluate(_NOTE_IF_DISARMED)
        button.click()
        with suppress(Error):  # The button has had the page load again.
            if tab.evaluate("window.wasDisarmed"):
                continue
        return


def shows(tab, text):
    expect(tab.get_by_text(text).filter(visible=True).first).to_be_visible()


def fits(tab):
    sideways = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    return tab.locator("html, .scroller").evaluate_all(sideways) == 0


def assert_accessible(tab):
    """Fails if axe finds a fault in what the tab shows, in either theme, or if it is too wide."""
    if not tab.evaluate("'axe' in window"):
        tab.evaluate((PAGE_TOOLS / "node_modules/axe-core/axe.min.js").read_text())
    was_dark = tab.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
    for is_dark, rules in ((not was_dark, {"runOnly": "color-contrast"}), (was_dark, {})):
        tab.emulate_media(color_scheme="dark" if is_dark else "light")
        found = tab.evaluate("rules => axe.run({...rules, preload: false})", rules)["violations"]
        faults = [f"{each['id']}: {node['html']}" for each in found for node in each["nodes"]]
        assert not faults, faults
    assert fits(tab)

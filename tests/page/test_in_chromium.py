"""The page as its owner uses it: a real Chromium, the real `serve`, and the real Claude Code."""

import re
from datetime import date, timedelta
from functools import partial

import pytest
from playwright.sync_api import expect

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use, bash
from ringback_local.demo.sample_project import CHECK, REQUEST
from ringback_runtime.access.origin import PAGE
from ringback_runtime.channels.chat import Button
from ringback_runtime.delivery.posts import post
from ringback_runtime.page.feed import feed_of
from ringback_runtime.settings.home import Home
from ringback_runtime.store.files import file_key
from ringback_runtime.tasks.spend import record_spend
from tests.support.browser import SIZES, sign_in_link, through_gateway
from tests.support.pictures import png
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from tests.support.world import stored

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def signed_in(tab, live):
    tab.goto(sign_in_link(live.server.environment))
    expect(tab.get_by_text("What would you like done?")).to_be_visible()
    return tab


def send(tab, text):
    tab.get_by_role("textbox", name="Message").fill(text)
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("textbox", name="Message")).to_have_value("")


def go(tab, screen):
    tab.get_by_role("navigation").get_by_role("link", name=screen).click()
    expect(tab.get_by_role("heading", level=1)).to_have_text(screen)


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def shows(tab, text):
    expect(tab.get_by_text(text).filter(visible=True).first).to_be_visible()


def fits(tab):
    sideways = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    return tab.locator("html, .scroller").evaluate_all(sideways) == 0


@pytest.mark.sandbox
@pytest.mark.parametrize("size", SIZES)
def test_sign_in_ask_approve_read_practise_and_be_revoked(bare, new_tab, photograph, size):
    bare.set_project(check=CHECK)
    bare.orchard.script_the_fix(bare.model)
    bare.model.voice("how did it go", Use("get_task_result", {"task_id": 1}), "It is pushed.")
    bare.start(key_pause_seconds=10)
    tab, owner = new_tab(size), Terminal(bare.server.environment)
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto(f"http://{bare.server.wire.address}")
    shows(tab, "Sign in to Ringback")
    photograph(tab, "door")
    tab.goto(link := sign_in_link(bare.server.environment))
    shows(tab, "What would you like done?")
    assert "sign-in" not in tab.url
    photograph(tab, "welcome")

    send(tab, REQUEST)
    expect(tab.locator("article.request pre")).to_have_text("git push origin main")
    expect(tab).to_have_title("(1) Ringback")
    shows(tab, "Task 1 in orchard is waiting for you.")
    photograph(tab, "chat")
    go(tab, "Requests")
    assert len(bare.orchard.pushed_commits()) == 1
    expect(tab.get_by_role("textbox", name="Message")).to_be_hidden()
    press(tab, "Allow")
    shows(tab, "Allowed.")

    go(tab, "Tasks")
    shows(tab, "I ran the tests: the only one passes.")
    photograph(tab, "tasks")
    tab.get_by_role("link", name="Task 1 in orchard").click()
    expect(tab.locator("ins")).to_contain_text("-(-apples // per_crate)")
    shows(tab, "rounds up")
    assert bare.orchard.passes_as_pushed()
    eventually(lambda: tab.wait_for_timeout(50) or not stored(bare.installation, "notice"))
    photograph(tab, "task")

    go(tab, "Calls")
    tab.get_by_role("link", name="Practice phone").click()
    press(tab, "Call")
    shows(tab, "Key your PIN")
    for key in (*PIN, "pound"):
        press(tab, key)
    shows(tab, "PIN accepted")
    tab.get_by_label("What you say").fill("how did it go")
    press(tab, "Say")
    shows(tab, "It is pushed.")
    photograph(tab, "phone")
    press(tab, "Hang up")
    go(tab, "Calls")
    tab.get_by_role("link", name=re.compile("Practice call.*PIN given")).click()
    shows(tab, "how did it go")
    assert PIN not in tab.content()

    for back in range(1, 25):
        day, usd = date.today() - timedelta(back), back * 7 % 5 / 2  # noqa: DTZ011
        spending = partial(record_spend, key="1", day=day, tokens=int(usd * 90_000), usd=usd)
        bare.installation.context().transact(spending)
    go(tab, "Spend")
    expect(tab.get_by_role("img", name="Spend by day, at most $2.00")).to_be_visible()
    tab.emulate_media(color_scheme="dark")
    photograph(tab, "spend")
    go(tab, "Health")
    shows(tab, "To take real calls")
    photograph(tab, "health")

    second = new_tab(size)
    second.goto(link)
    shows(second, "That link has been used")
    [listed] = owner.json("access.list")[0]["paired"]
    owner.output("revoke", listed["sender"])
    shows(tab, "Sign in to Ringback")
    assert "orchard" not in tab.content()
    assert {url.split("/")[2] for url in requested} == {bare.server.wire.address}
    assert link.rpartition("/")[2] not in bare.everything_kept()


@pytest.mark.sandbox
def test_hostile_text_from_an_agent_stays_text(bare, new_tab, photograph):
    long_word, name = "w" * 300, "<b onclick=alert(3)>.html"
    bare.start()
    tab = signed_in(new_tab(color_scheme="dark"), bare)
    tab.on("dialog", lambda dialog: pytest.fail(dialog.message))
    bare.model.agent(
        "be hostile",
        Use("Write", {"file_path": str(bare.orchard.path / name), "content": HOSTILE}),
        bash(f"echo '{HOSTILE}\u202e'", outside_sandbox=True),
        f"{HOSTILE} [tap](javascript:alert(4)) ![](https://evil.test/a.png) {long_word}",
    )

    def is_only_text():
        shows(tab, HOSTILE)
        planted = tab.locator("#app main").locator("img, script, b, a:not([href^='#'])")
        return planted.count() == 0 and fits(tab)

    send(tab, f"be hostile {HOSTILE}")
    expect(tab.locator("article.request pre")).to_contain_text(f"{HOSTILE}<U+202E>")
    tab.locator("article.request").get_by_role("button", name="Reply").click()
    send(tab, "no, that is rude")
    shows(tab, long_word)
    assert "that is rude" in bare.tool_results()[-1]
    assert is_only_text()
    photograph(tab, "hostile")
    go(tab, "Tasks")
    assert is_only_text()
    tab.get_by_role("link", name="Task 1 in orchard").click()
    expect(tab.locator("summary")).to_have_text(name)
    assert is_only_text()
    (unwatched := tab.context.new_page()).goto(tab.url)
    with pytest.raises(Exception, match="TrustedHTML"):
        unwatched.evaluate("document.body.innerHTML = '<i>'")


@pytest.mark.sandbox
def test_a_request_is_answered_by_keyboard_alone(bare, new_tab):
    def tab_to(role, name, *, exact=True):
        wanted = tab.get_by_role(role, name=name, exact=exact)
        for _ in range(40):
            tab.keyboard.press("Tab")
            if tab.locator(":focus").and_(wanted).count():
                return
        pytest.fail(f"{name} cannot be reached")

    bare.start()
    tab = signed_in(new_tab("desktop"), bare)
    tab_to("button", "Dark theme")
    tab.keyboard.press("Space")
    expect(tab.locator("body")).to_have_css("background-color", "rgb(18, 22, 21)")
    bare.run(bash("echo hello", outside_sandbox=True), "Said.")
    tab_to("link", "Requests", exact=False)
    tab.keyboard.press("Enter")
    for label in ("Allow", "Confirm"):
        expect(tab.get_by_role("button", name=label, exact=True)).to_be_enabled()
        assert bare.task().state == "waiting"
        tab_to("button", label)
        tab.keyboard.press("Enter")
    assert bare.task_once("done").summary == "Said."


def test_a_file_is_saved_and_words_survive_a_restart(bare, new_tab):
    bare.start()
    tab, context = signed_in(new_tab(), bare), bare.installation.context()
    content = bytes(range(256)) * 20_000
    context.files.put(key := file_key("chart.png"), content)
    context.transact(lambda tx: post(tx, PAGE, file=key))
    with tab.expect_download() as saving:
        press(tab, "Save chart.png")
    assert saving.value.path().read_bytes() == content

    drawing = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    for name, picture in (("drawing.png", drawing), ("drawing.svg", drawing), ("梅.png", png())):
        context.files.put(key := file_key(name), picture)
        context.transact(partial(post, place=PAGE, file=key))
    expect(tab.get_by_role("img", name="梅.png")).to_have_js_property("naturalWidth", 320)
    expect(tab.locator("#lines img")).to_have_count(1)

    bare.server.stop()
    shows(tab, "Reconnecting")
    tab.get_by_role("textbox", name="Message").fill("tasks")
    press(tab, "Send")
    shows(tab, "cannot be reached")
    bare.server.start()
    press(tab, "Send")
    shows(tab, "There are no tasks yet.")
    expect(tab.locator("article.mine")).to_have_count(1)


def test_what_moves_takes_no_tap_and_what_is_out_of_sight_is_not_read(bare, new_tab):
    bare.start()
    tab, context = signed_in(new_tab(), bare), bare.installation.context()
    filler, choice = "\n".join(["plums"] * 60), [Button(label="Allow", says="help")]
    context.transact(lambda tx: post(tx, PAGE, filler, buttons=choice))
    allow = tab.get_by_role("button", name="Allow")
    expect(allow).to_be_enabled()
    allow.evaluate(
        "it => new MutationObserver(() => it.ariaDisabled && (it.dataset.was = 'disarmed'))"
        ".observe(it, { attributeFilter: ['aria-disabled'] })"
    )
    context.transact(lambda tx: post(tx, PAGE, "Something newer."))
    expect(allow).to_have_attribute("data-was", "disarmed")

    tab.get_by_role("log").evaluate("it => it.scrollTop = 0")
    Terminal(bare.environment).output("notify", "The backup failed.", "--priority", "low")
    expect(tab.locator("#unread")).to_have_text("1")
    assert len(stored(bare.installation, "notice")) == 1
    tab.keyboard.press("Shift")
    tab.get_by_role("log").evaluate("it => it.scrollTop = it.scrollHeight")
    eventually(lambda: tab.wait_for_timeout(50) or not stored(bare.installation, "notice"))


def ask_and_watch(tab, live):
    live.model.agent("count the plums", "There are nine.")
    send(tab, "count the plums")
    shows(tab, "There are nine.")
    [cookie] = tab.context.cookies()
    assert (cookie["name"], cookie["secure"], cookie["httpOnly"]) == ("__Host-ringback", True, True)


def test_it_is_live_through_a_quick_tunnel(live, tunnel_named, new_tab):
    tunnel = tunnel_named("cloudflared")
    address = tunnel.announce("plum-tree")
    live.start(tunnel="cloudflared")
    eventually(lambda: Home(live.environment).settings().public_url)
    tab = new_tab(proxy={"server": tunnel.variables["HTTPS_PROXY"]}, ignore_https_errors=True)
    ask_and_watch(signed_in(tab, live), live)
    assert tab.url.startswith(address)


def test_it_is_live_on_lambda(deployed, new_tab):
    deployed.start(key_pause_seconds=10)
    through_gateway(tab := new_tab(), deployed.gateway)
    tab.goto(sign_in_link(deployed.environment))
    ask_and_watch(tab, deployed)
    tab.goto(f"{tab.url.partition('#')[0]}#phone")
    press(tab, "Call")
    shows(tab, "Key your PIN")
    tab.keyboard.type(f"{PIN}#")
    shows(tab, "PIN accepted")
    tab.unroute_all(behavior="ignoreErrors")


def test_on_lambda_a_file_is_saved_and_goes_with_its_line(deployed, new_tab):
    deployed.start()
    through_gateway(tab := new_tab(), deployed.gateway)
    tab.goto(sign_in_link(deployed.environment))
    shows(tab, "What would you like done?")
    context = deployed.installation.context()
    context.files.put(key := file_key("chart.png"), b"plums")
    context.transact(lambda tx: post(tx, PAGE, file=key))
    with tab.expect_download() as saving:
        press(tab, "Save chart.png")
    assert saving.value.path().read_bytes() == b"plums"

    context.transact(lambda tx: tx.put(feed_of(tx).model_copy(update={"kept": 199})))
    send(tab, "tasks")
    shows(tab, "There are no tasks yet.")
    eventually(lambda: tab.wait_for_timeout(50) or context.files.get(key) is None)
    tab.unroute_all(behavior="ignoreErrors")

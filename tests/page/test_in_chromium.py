"""The page as its owner uses it: a real Chromium, the real `serve`, and the real Claude Code."""

import random
import re
import time
from datetime import date, timedelta
from functools import partial

import pytest
from playwright.sync_api import expect

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use, bash
from ringback_local.demo.sample_project import CHECK, REQUEST
from ringback_runtime.access.origin import PAGE
from ringback_runtime.delivery.posts import post
from ringback_runtime.page.feed import feed_of
from ringback_runtime.settings.home import Home
from ringback_runtime.store.files import file_key
from ringback_runtime.tasks.spend import record_spend
from tests.bench import history
from tests.support.browser import (
    SIZES,
    assert_accessible,
    fits,
    go,
    press,
    shows,
    sign_in_link,
    signed_in,
    through_gateway,
)
from tests.support.saved_sessions import save_claudes
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from tests.support.world import stored

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture
def look(photograph):
    def at(tab, name):
        photograph(tab, name)
        assert_accessible(tab)

    return at


def start(tab, words):
    tab.get_by_role("link", name="New task").click()
    tab.get_by_role("textbox", name="What to do").fill(words)
    press(tab, "Start")
    expect(tab.get_by_role("heading", level=1)).to_contain_text("Task ")


def send(tab, text):
    tab.get_by_role("textbox", name="Message").fill(text)
    press(tab, "Send")
    expect(tab.get_by_role("textbox", name="Message")).to_have_value("")


def standing(tab):
    return expect(tab.locator(".status .badge"))


@pytest.mark.sandbox
@pytest.mark.parametrize("size", SIZES)
def test_sign_in_ask_approve_review_undo_and_be_revoked(bare, new_tab, look, size):
    bare.set_project(check=CHECK)
    bare.orchard.script_the_fix(bare.model)
    bare.start()
    tab, owner = new_tab(size), Terminal(bare.server.environment)
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto(f"http://{bare.server.wire.address}")
    shows(tab, "Sign in to Ringback")
    tab.goto(link := sign_in_link(bare.server.environment))
    shows(tab, "What would you like done?")
    assert "sign-in" not in tab.url

    start(tab, REQUEST)
    standing(tab).to_have_text(["needs you"])
    expect(tab).to_have_title("(1) Ringback")
    go(tab, "Home")
    shows(tab, "git push origin main")
    look(tab, "home")
    assert len(bare.orchard.pushed_commits()) == 1
    press(tab, "Allow")
    shows(tab, "I ran the tests: the only one passes.")
    assert bare.orchard.passes_as_pushed()

    tab.get_by_role("link", name="Task 1 in orchard").click()
    shows(tab, "-(-apples // per_crate)")
    eventually(lambda: tab.wait_for_timeout(50) or not stored(bare.installation, "notice"))
    look(tab, "task")
    expect(tab.locator(".account")).to_contain_text("rounds up")
    press(tab, "Undo")
    shows(tab, "Task 1 is undone.")
    standing(tab).to_have_text(["done", "undone"])
    expect(tab.locator(".decision button")).to_have_text(["Redo"])
    owner.output("task.redo", "1")
    expect(tab.get_by_role("button", name="Undo")).to_be_visible()
    expect(tab.locator(".decision")).not_to_contain_text("undone")
    tab.get_by_role("link", name="Back").click()
    press(tab, "Clear task 1 from Home")
    shows(tab, "Nothing needs you")

    second = new_tab(size)
    second.goto(link)
    shows(second, "That link has been used")
    [listed] = owner.json("access.list")[0]["paired"]
    owner.output("revoke", listed["sender"])
    shows(tab, "Sign in to Ringback")
    assert "orchard" not in tab.content()
    assert {url.split("/")[2] for url in requested} == {bare.server.wire.address}
    assert link.rpartition("/")[2] not in bare.everything_kept()


def test_the_list_is_searched_and_back_keeps_its_place(bare, new_tab, look):
    history.fill(bare.installation.context(), random.Random(1), tasks=60, calls=0, events=0)
    bare.start()
    tab = signed_in(new_tab(), bare)
    go(tab, "Tasks")
    press(tab, "Older tasks")
    deep = tab.get_by_role("link", name="Task 15 in orchard")
    deep.scroll_into_view_if_needed()
    place = deep.bounding_box()
    deep.click()
    shows(tab, "Task 15 in orchard is done.")
    tab.go_back()
    assert deep.bounding_box() == place

    tab.get_by_role("searchbox").fill(bare.task(7).description)
    expect(tab.locator(".card.task a")).to_have_text(["Task 7 in orchard"])
    look(tab, "tasks")
    tab.get_by_role("radio", name="Running").check()
    tab.reload()
    shows(tab, "No task fits that.")
    expect(tab.get_by_role("searchbox")).to_have_value(bare.task(7).description)

    tab.goto(f"{tab.url.partition('#')[0]}#tasks?words={'plum' * 99}")
    expect(tab.get_by_role("searchbox")).to_have_value("plum" * 50)
    for address in ("task/61", "task/x", "task/0", "call/%20", "plums", "constructor", "chat/3"):
        tab.goto(f"{tab.url.partition('#')[0]}#{address}")
        shows(tab, "There is no task 61." if "61" in address else "nothing at this address")


@pytest.mark.sandbox
def test_a_task_starts_as_chosen_and_a_desk_session_is_taken_over(bare, new_tab, look):
    bare.use_fake_claude()
    save_claudes(bare.environment["HOME"], bare.orchard.path, "Count the sheds", time.time() - 600)
    bare.start()
    tab = signed_in(new_tab(), bare)
    tab.get_by_role("link", name="New task").click()
    shows(tab, "Count the sheds")
    look(tab, "start")
    tab.get_by_label("Model").fill("haiku")
    tab.get_by_label("Plan first").check()
    tab.get_by_role("textbox", name="What to do").fill("hold the plums")
    press(tab, "Start")
    standing(tab).to_have_text(["running", "plan mode"])
    shows(tab, "Working…")
    assert (bare.task().model, bare.task().is_planning) == ("haiku", True)
    tab.set_viewport_size({"width": 390, "height": 400})  # As a keyboard leaves it.
    tab.get_by_role("textbox", name="Message").fill("and the figs")
    tab.get_by_role("button", name="Send").tap()
    eventually(lambda: tab.title() and bare.task().followups)
    tab.set_viewport_size(SIZES["phone"]["viewport"])
    press(tab, "Stop")
    shows(tab, "Stopped before this was done")
    press(tab, "End plan mode")
    standing(tab).to_have_text(["stopped"])

    tab.get_by_role("link", name="New task").click()
    press(tab, "Take over")
    tab.get_by_label("What to do next").fill("hold the pears too")
    press(tab, "Take over")
    shows(tab, "Task 2 in orchard")
    assert bare.task(2).description == "hold the pears too"
    assert bare.task(2).desk_session


def test_the_practice_phone_calls_and_spend(bare, new_tab, look):
    history.fill(bare.installation.context(), random.Random(1), tasks=1, calls=0, events=0)
    bare.model.voice("how did it go", "It is pushed.")
    bare.start(key_pause_seconds=10)
    tab = signed_in(new_tab(), bare)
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
    look(tab, "phone")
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
    look(tab, "spend")
    go(tab, "Settings")
    tab.get_by_role("radio", name="Dark").check()
    tab.reload()
    expect(tab.locator("body")).to_have_css("background-color", "rgb(18, 22, 21)")


@pytest.mark.sandbox
def test_hostile_text_from_an_agent_stays_text(bare, new_tab):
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
        marked_up = "img, script, [onclick], a:not([href^='#'], [href^='https://evil.test/'])"
        return tab.locator("main").locator(marked_up).count() == 0 and fits(tab)

    start(tab, f"be hostile {HOSTILE}")
    expect(tab.locator(".asks pre")).to_contain_text(f"{HOSTILE}<U+202E>")
    assert is_only_text()
    tab.get_by_role("textbox", name="Reason").fill("that is rude")
    press(tab, "Deny")
    press(tab, "See the result")
    assert "that is rude" in bare.tool_results()[-1]
    expect(tab.locator(".diff-path")).to_have_text(name)
    assert is_only_text()
    for screen in ("Home", "Tasks", "Chat"):
        go(tab, screen)
        assert is_only_text()
    (unwatched := tab.context.new_page()).goto(tab.url)
    with pytest.raises(Exception, match="TrustedHTML"):
        unwatched.evaluate("document.body.innerHTML = '<i>'")


@pytest.mark.sandbox
def test_a_request_is_answered_by_keyboard_alone(bare, new_tab):
    def tab_to(name):
        wanted = tab.get_by_role("button", name=name, exact=True)
        expect(wanted).to_be_enabled()
        for _ in range(40):
            if tab.locator(":focus").and_(wanted).count():
                return
            tab.keyboard.press("Tab")
        pytest.fail(f"{name} cannot be reached")

    bare.start()
    tab = signed_in(new_tab("desktop"), bare)
    bare.run(bash("echo hello", outside_sandbox=True), "Said.")
    for label in ("Allow", "Confirm"):
        tab_to(label)
        assert bare.task().state == "waiting"
        tab.keyboard.press("Enter")
    assert bare.task_once("done").summary == "Said."


def ask_and_watch(tab, live):
    live.model.agent("count the plums", "There are nine.")
    start(tab, "count the plums")
    shows(tab, "There are nine.")
    [cookie] = tab.context.cookies()
    assert (cookie["name"], cookie["secure"], cookie["httpOnly"]) == ("__Host-ringback", True, True)


def test_it_is_live_through_a_quick_tunnel(live, tunnel_named, new_tab):
    tunnel = tunnel_named("cloudflared")
    address = tunnel.announce("plum-tree")
    live.start(tunnel="cloudflared")
    eventually(lambda: Home(live.environment).settings().public_url)
    proxy = {"server": tunnel.variables["HTTPS_PROXY"]}
    # Chromium takes no service worker from a site whose certificate it does not trust.
    tab = new_tab(proxy=proxy, ignore_https_errors=True, service_workers="block")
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
    tab.context.unroute_all(behavior="ignoreErrors")


def test_on_lambda_a_file_is_saved_and_goes_with_its_line(deployed, new_tab):
    deployed.start()
    through_gateway(tab := new_tab(), deployed.gateway)
    tab.goto(sign_in_link(deployed.environment))
    shows(tab, "What would you like done?")
    go(tab, "Chat")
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
    tab.context.unroute_all(behavior="ignoreErrors")

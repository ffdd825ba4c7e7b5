"""A task's conversation as its owner follows it, in a real Chromium."""

import threading

import pytest
from playwright.sync_api import expect

from ringback_local.demo.fakes.scripted_model import Pieces, Use, bash
from ringback_runtime.tasks.runs import Claim
from tests.support.browser import (
    assert_accessible,
    press,
    shows,
    sign_in_link,
    signed_in,
    through_gateway,
)
from tests.support.transcripts import Driver, call
from tests.support.waiting import eventually

HOSTILE = "<img src=x onerror=alert(1)>"
HIDE = """isHidden => {
  Object.defineProperty(document, "hidden", {value: isHidden, configurable: true});
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def open_task(tab):
    tab.evaluate("location.hash = 'task/1/conversation'")
    return tab.get_by_role("region", name="Conversation")


def polls_of(tab):
    """The requests for news that are under way."""
    waiting = set()
    tab.on("request", lambda each: each.url.endswith("/transcript") and waiting.add(each))
    for ending in ("requestfinished", "requestfailed"):
        tab.on(ending, lambda each: waiting.discard(each))
    return waiting


@pytest.mark.sandbox
def test_the_owner_watches_unfolds_scrolls_back_and_steers(bare, new_tab, photograph):
    def answer():
        yield "The count was rounded **down**, so the last crate was lost.\n\nIt now rounds u"
        may_go_on.wait()
        yield "p.\n\n" + "".join(f"- Tree {number} is counted.\n" for number in range(30))
        may_end.wait()
        yield "\nThat is all."

    may_go_on, may_end = threading.Event(), threading.Event()
    steps = ("Find the fault", "Round the count up", "Run the tests")
    helper = {"description": "Find its callers", "prompt": "callers?", "run_in_background": False}
    bare.start()
    bare.model.agent("callers?", bash("grep -rn crates_needed --include=*.py ."), "Only tests.")
    bare.model.agent("and the pears", "The pears are counted too.")
    tab = signed_in(new_tab(), bare)
    polls = polls_of(tab)
    try:
        bare.run(
            [Use("TaskCreate", {"subject": each, "description": each}) for each in steps],
            Use("TaskUpdate", {"taskId": "1", "status": "completed"}),
            Use("TaskUpdate", {"taskId": "2", "status": "in_progress"}),
            ["I will look at `harvest.py` first.", Use("Agent", helper)],
            bash(f"printf '{HOSTILE}\\342\\200\\256\\n1 failed'; exit 1"),
            bash("sudo ls", outside_sandbox=True),
            Pieces(answer()),
            cue="The last crate goes missing. Find out why.",
        )
        pane = open_task(tab)
        expect(pane.locator(".arriving")).to_contain_text("It now rounds")
        expect(pane.locator(".subagent")).to_contain_text("Subagent: Find its callers")
        expect(pane.get_by_role("button", name="Run sudo ls Denied")).to_be_in_viewport()
        photograph(tab, "conversation-live")

        pane.get_by_role("button", name="Failed").click()
        expect(pane.get_by_label("Output")).to_contain_text(f"{HOSTILE}<U+202E>\n1 failed")
        pane.get_by_text("To-do 1 of 3").click()
        expect(pane.get_by_role("listitem")).to_contain_text(steps)
        assert_accessible(tab)
        photograph(tab, "conversation-unfolded")
        pane.get_by_text("To-do 1 of 3").click()

        pane.evaluate("area => area.scrollTo(0, 0)")
        may_go_on.set()
        expect(pane.locator(".arriving")).to_contain_text("Tree 29")
        assert pane.evaluate("area => area.scrollTop") == 0
        press(tab, "Go to the latest")
        tab.evaluate(HIDE, True)
    finally:
        may_go_on.set()
        may_end.set()
    bare.task_once("done")
    assert ("That is all." in pane.locator(".transcript").inner_text(), polls) == (False, set())
    tab.evaluate(HIDE, False)
    shows(tab, "That is all.")
    expect(pane.get_by_text("Task 1 in orchard is done")).to_be_in_viewport()
    eventually(lambda: tab.title() and not polls)

    bare.perform("send_followup", message="and the pears")
    expect(pane.get_by_text("The pears are counted too.")).to_be_in_viewport()
    tab.set_viewport_size({"width": 1200, "height": 780})
    tab.emulate_media(color_scheme="dark")
    pane.evaluate("area => area.scrollTo(0, 0)")
    photograph(tab, "conversation-dark")


@pytest.mark.sandbox
def test_on_lambda_a_long_one_opens_at_its_end_goes_back_and_is_live(deployed, new_tab):
    deployed.environment["RINGBACK_AGENT"] = "builtin"
    deployed.start()
    deployed.run("The plums are counted.")
    deployed.task_once("done")
    driver = Driver(deployed.installation, Claim("1", 1))
    for number in range(500):
        for report in call(f"c{number}", f"step {number};", f"got {number}"):
            driver.transcriber.note(report)
    driver.end()
    through_gateway(tab := new_tab("desktop"), deployed.gateway)
    tab.goto(sign_in_link(deployed.environment))
    expect(tab.get_by_role("heading", level=1)).to_have_text("Home")
    pane = open_task(tab)
    expect(pane.get_by_text("step 499;")).to_be_in_viewport()
    expect(pane.get_by_text("step 0;")).to_have_count(0)
    while (earlier := pane.get_by_role("button", name="Show earlier")).count():
        count, first = pane.locator(".call").count(), pane.locator(".subject").first.inner_text()
        earlier.click()
        expect(pane.locator(".call")).not_to_have_count(count)
        expect(pane.get_by_text(first)).to_be_in_viewport()
    pane.get_by_text("step 0;").click()
    expect(pane.get_by_label("Output")).to_have_text("got 0")
    deployed.model.agent("and the pears", "So are the pears.")
    deployed.perform("send_followup", message="and the pears")
    expect(pane).to_contain_text("So are the pears.")
    tab.unroute_all(behavior="ignoreErrors")

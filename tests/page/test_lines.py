"""What a line of the page's chat carries: its links, and buttons that follow its task."""

import pytest

from ringback_runtime.access.origin import PAGE
from ringback_runtime.delivery.posts import Piece, post
from ringback_runtime.policy.request import Request

LINKS = {
    "See [the docs](https://a.test/x?y=1#z).": ["https://a.test/x?y=1#z"],
    "[https://bank.test](http://evil.test)": ["https://bank.test", "http://evil.test"],
    "At `http://localhost:3000/`, or **HTTP://[::1]:80**!": [
        *("http://localhost:3000/", "HTTP://[::1]:80")
    ],
    "(https://a.test/wiki/Plum_(fruit)), https://a.test.": [
        *("https://a.test/wiki/Plum_(fruit)", "https://a.test")
    ],
    "https://a.test/wiki/梅 とhttps://a.test/xを見て": [
        "https://a.test/wiki/梅",
        "https://a.test/x",
    ],
    "https://a.test/x\u202egnp.exe": ["https://a.test/x"],
    "[tap](javascript:alert(1)) file:///etc/passwd data:text/html,x //a.test https://": [],
    "```\ncurl https://a.test\n```": [],
}


def links_in(line):
    spans = [each for each in line["body"] + line["footer"] if "href" in each]
    assert all(each["href"] == each["text"] for each in spans)
    return [each["href"] for each in spans]


@pytest.mark.parametrize("text", LINKS)
def test_a_link_is_a_web_address_that_shows_itself(world, browser, text):
    world.context.transact(lambda tx: post(tx, PAGE, Piece(text=text, style="markdown")))
    assert links_in(browser.lines()[0]) == LINKS[text]


def test_an_address_that_could_mislead_is_no_link(world, browser):
    text = "https://bank.test@evil.test https://b\u0430nk.test https://bank.test\\.evil.test"
    world.context.transact(lambda tx: post(tx, PAGE, text))
    assert links_in(browser.line(text)) == []


def test_a_request_is_marked_as_one_and_holds_no_link(world, browser):
    world.ask(world.task_from(browser), Request(kind="command", subject="curl https://a.test/x"))
    asking = browser.line("https://a.test/x")
    assert links_in(asking) == []
    assert [each["key"] for each in browser.lines() if each["is_request"]] == [asking["key"]]
    browser.tap(asking, "Deny")
    assert not any(each["is_request"] for each in browser.lines())


def test_a_results_buttons_follow_its_task(world, browser):
    def labels():
        standing = browser.ask("standings", tasks=[1, 9])["1"]
        return [each["label"] for each in standing["buttons"]], standing["since"] <= result["at"]

    world.finish(world.task_from(browser))
    assert [each["role"] for each in browser.lines()] == [None, "progress", "result"]
    result = browser.lines()[-1]
    world.note_changes(standing="waiting")
    assert labels() == (["Diff", "Keep", "Undo", "Pull request"], True)
    world.note_changes(standing="undone")
    assert labels() == (["Diff", "Redo"], True)
    world.sleep(1)
    browser.say("and the pears")
    world.sleep(1)
    assert labels() == ([], False)

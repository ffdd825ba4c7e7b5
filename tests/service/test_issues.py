"""Filing an issue about Ringback, with the real `gh` and a stand-in for GitHub."""

import json

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN, OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from tests.support.scripted_model import tool_results

pytestmark = pytest.mark.usefixtures("github")

FOOTER = "\n\nFiled by Ringback, version 0.1.0.\n"


@pytest.fixture
def switched_on(relay):
    relay.home.set("issue_repository", "me/ringback")


def test_it_is_off_until_the_owner_names_a_repository(relay, chat):
    chat.say("/issue It hung up")
    chat.wait_for("off until you set issue_repository")
    assert relay.stored("job") == []


def test_what_is_published_is_what_was_shown(relay, chat, switched_on, github, work):
    private = [AUTH_TOKEN, PIN, OWNER_NUMBER[2:], "me@example.test", "/home/me/code", "Orchard"]
    private += [PUBLIC_URL.removeprefix("https://"), "https://wiki.example.test/x", "10.1.2.3"]
    chat.say(f"/issue --web fails in orchard\nAsk @everyone\nabout {' and '.join(private)}")
    shown = chat.wait_for("I would publish this in me/ringback")
    work(relay)
    assert github.issues == []

    chat.tap(shown, "Publish")
    work(relay)
    chat.wait_for("Issue 1 is open in me/ringback")
    [issue] = github.issues
    assert issue["title"] == "--web fails in [redacted]"
    assert [each for each in private if each in issue["body"]] == []
    assert issue["body"].startswith("    Ask @everyone about [redacted] and ")
    assert f"{issue['title']}\n\n{issue['body'].removesuffix(FOOTER).strip()}" in shown.text

    chat.tap(shown, "Publish")
    chat.wait_for("has been filed, replaced or dropped")
    assert relay.stored("job") == []


def test_a_draft_that_was_replaced_or_left_is_not_filed(relay, chat, switched_on):
    chat.say("/issue First")
    first = chat.wait_for("First")
    chat.say("/issue Second")
    second = chat.wait_for("Second")
    chat.tap(first, "Publish")
    chat.wait_for("replaced or dropped")
    relay.sleep(3601)
    assert relay.stored("job") == []
    chat.tap(second, "Publish")
    chat.wait_for("replaced or dropped")


def test_a_draft_goes_only_to_the_repository_that_was_named(relay, chat, switched_on, github, work):
    chat.say("/issue It hung up")
    relay.home.set("issue_repository", "someone/else")
    chat.tap(chat.wait_for("I would publish"), "Publish")
    work(relay)
    chat.wait_for("so I filed nothing")
    assert github.issues == []


def test_on_a_call_the_model_cannot_file_before_the_owner_answers(relay, switched_on, github, work):
    def file_it(request):
        return Use("file_issue", {"code": json.loads(tool_results(request)[0])["code"]})

    draft = Use("draft_issue", {"title": "It hung up", "description": "Twice today"})
    relay.model.voice("report a bug", draft, file_it, "Well?")
    relay.model.voice("go ahead", file_it)
    call = relay.call_with_pin()
    call.say("report a bug")
    call.hear("publish this in me.*ringback.*Title: It hung up. Text: Twice today.*Well")
    assert "has not answered yet" in tool_results(relay.model.voice_requests[-1])[-1]
    work(relay)
    assert github.issues == []
    call.say("go ahead")
    call.hear("I'm filing an issue")
    work(relay)
    call.hear("Issue 1 is open")
    assert [each["body"] for each in github.issues] == [f"    Twice today{FOOTER}"]

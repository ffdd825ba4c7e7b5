"""Which names in a message are the place for it. The messages are model-labelled."""

import pytest

from ringback_runtime.tasks.mentions import mentions_in
from ringback_runtime.tasks.plainness import Plainness

PROJECTS = ["orchard", "vineyard", "billing-v1", "web-app", "api", "docs", "My Shop", "花园"]


def read(text, **details):
    """Returns what is plainly named, or else what may be, with a question mark."""
    found = mentions_in(text, PROJECTS, **details)
    plain = [m for m in found if m.plainness == found[0].plainness >= Plainness.PLAIN]
    names = {
        str(m.task or m.project) + ("" if plain and not m.written else "?") for m in plain or found
    }
    return " ".join(sorted(names))


@pytest.mark.parametrize(
    "text",
    [
        "say hello in vineyard",
        "Say hello in Vineyard, please!",
        "in vineyard fix the test",
        "ok, now in vineyard: fix the test",
        "vineyard: fix the test",
        "Vineyard - fix the test",
        "vineyard, fix the test",
        "[vineyard] fix the test",
        "@vineyard fix the test",
        "project vineyard: fix the test",
        "for vineyard, bump the version",
        "switch to vineyard and run the tests",
        "run the tests on vineyard",
        "fix the bug in vineyard where the login fails",
        "fix the typo in vineyard\u2019s README",
        "write a changelog for the vineyard project",
        "do the same in vineyard",
        "I'd like you to say hello in `vineyard`",
        "it looks like the build is broken in **vineyard** \N{CRYING FACE}",
        "Hi!\nPlease add a licence in vineyard.\nThanks",
        "in vineyard, do it as it is done in orchard",
        "say hello in vineyard, not in orchard",
        "say hello ~~in orchard~~ in vineyard",
        "say hello in vine yard",
        "dis bonjour dans vineyard",
    ],
)
def test_a_project_is_plainly_named(text):
    assert read(text) == "vineyard"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("in billing version one, add tax", "billing-v1"),
        ("add tax in Billing V1.", "billing-v1"),
        ("fix the menu in web app", "web-app"),
        ("add a basket in my shop", "My Shop"),
        ("花园\uff1a修复测试", "花园"),
        ("in api, add a health check", "api"),
        ("in api add a health check", "api"),
        ("api: add a health check", "api"),
        ("fix the typo in the docs repo", "docs"),
        ("task 25 use tabs", "25"),
        ("Task #25 - use tabs", "25"),
        ("task twenty-five use tabs", "25"),
        ("tell task 25 to use tabs", "25"),
        ("back to task 25: use tabs", "25"),
        ("use tabs in task 25", "25"),
        ("re task25: use tabs", "25"),
        ("send this to task 25: use tabs", "25"),
        ("task 25 do it as in vineyard", "25"),
        ("undo task 25 and use tabs instead", "25"),
        ("tasks 3, 4 and 5: use tabs", "3 4 5"),
        ("task 3 and task 4 use tabs", "3 4"),
        ("bump the version in vineyard, api and web app", "api vineyard web-app"),
        ("in vineyard, orchard's parser is copied", "vineyard"),
    ],
)
def test_other_names_and_tasks_are_too(text, meant):
    assert read(text) == meant


@pytest.mark.parametrize(
    "text",
    [
        "do it like we did in vineyard",
        "use tabs, as in vineyard",
        "make it faster than in vineyard",
        "do it the way we do it in vineyard",
        "import the parser from vineyard",
        "make sure nothing depends on vineyard",
        "add a vineyard field to the form",
        "mention vineyard in the README",
        "fix the import in vineyard.py",
        "look in src/vineyard",
        "rename the helper in vineyard_utils",
        "open https://example.com/vineyard",
        'make it print "hello in vineyard"',
        "why does this fail?\n```\nerror in vineyard\n```",
        "explain this:\nfor row in vineyard:\n    print(row)",
        "update the docs",
        "add docs for the api",
        "drop the id in api responses",
        "the api is slow",
        "run them in parallel, in order",
        "in general, prefer tabs",
        "in this project, use tabs",
        "do what task 25 did",
        "use tabs like in task 25",
        "task 3 of the plan is next",
        "add a task 5 minutes later",
        "make the task one line shorter",
        "",
    ],
)
def test_a_mere_mention_names_no_place(text):
    assert read(text) == ""


@pytest.mark.parametrize(
    ("text", "perhaps"),
    [
        ("add a link to vineyard", "vineyard?"),
        ("vineyard is broken", "vineyard?"),
        ("is vineyard passing?", "vineyard?"),
        ("what did task 3 change?", "3?"),
        ("fix the fault introduced in task 3", "3?"),
        ("deploy vineyard", "vineyard?"),
        ("the vineyard tests fail", "vineyard?"),
        ("copy the approach used in vineyard", "vineyard?"),
        ("in vineyard we use tabs, so do the same here", "vineyard?"),
        ("fix the typo in docs", "docs?"),
        ("docs: fix a typo", "docs?"),
        ("in api responses, drop the id", "api?"),
        ("say hello in vinyard", "vineyard?"),
        ("vinyard: say hello", "vineyard?"),
        ("in orchid, say hello", "orchard?"),
        ("add tax in billing v2", "billing-v1?"),
        ("add tax to billing version two", "billing-v1?"),
        ("can you fix the billing v2 tests", "billing-v1?"),
        ("add tax in billing", "billing-v1?"),
        ("in vineyard v2, say hello", "vineyard?"),
        ("in the walrus project, say hello", "None?"),
        ("task 3 in the TODO list is next", "3?"),
        ("why?\nstarting\nerror in vineyard.\nretrying\nstopped", "vineyard?"),
    ],
)
def test_what_could_be_either_is_in_doubt(text, perhaps):
    assert read(text) == perhaps


def test_a_name_that_is_also_an_event_is_in_doubt_only_after_on():
    found = (mentions_in(f"open the menu {word} click", ["click"]) for word in ("on", "in"))
    assert [each.plainness for [each] in found] == [Plainness.PERHAPS, Plainness.PLAIN]


def test_a_name_that_sounds_the_same_is_right_only_in_speech():
    assert read("In orcherd, say hello.", is_spoken=True) == "orchard"
    assert read("In orcherd, say hello.") == "orchard?"
    assert read("In orchid, say hello.", is_spoken=True) == "orchard?"


@pytest.mark.parametrize("filler", ["in orchard ", "in a ", "task 1 ", "`", "' ", "like ", "ok "])
def test_a_name_is_found_after_any_long_paste(filler):
    text = f"Look.\n{filler * (19_000 // len(filler))}\n\nFix that in vineyard."
    assert "vineyard" in read(text).split()

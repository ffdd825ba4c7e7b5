"""What the manual says of commands, settings, actions and rules is what the code has."""

import pytest
from invoke.exceptions import ParseError
from invoke.parser import Parser

from ringback_local.commands.command_line import collection, for_invoke
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.rules import RULES
from ringback_runtime.settings.validation import require_setting
from tests.support.manual import PAGES, examples
from tests.support.references import BLOCK, DOCS, TABLES, fresh_files, refreshed

# These are a checkout's own, and not the product's.
FOR_CONTRIBUTORS = ("test", "bench", "chaos", "fuzz", "guards")


def test_what_is_generated_is_current():
    collection().to_contexts()  # As any command that has run in this process did.
    stale = [path.name for path, text in fresh_files().items() if path.read_text() != text]
    assert stale == [], "run: .venv/bin/python -m tests.support.references"


def test_each_table_stands_once():
    shown = [block[2] for page in PAGES for block in BLOCK.finditer(page.read_text())]
    assert sorted(shown) == sorted(TABLES)


def test_a_table_is_replaced_and_the_prose_round_it_is_kept():
    page = refreshed("Before\n<!-- generated: settings -->\n| `gone` |\n<!-- end -->\nAfter\n")
    assert page.startswith("Before\n")
    assert page.endswith("<!-- end -->\nAfter\n")
    assert "`gone`" not in page
    assert "| `callback_delay_seconds` | `0` |" in page
    assert "| `detect_voicemail` | `true` |" in page


def test_every_rule_is_documented():
    page = (DOCS / "reference/policy.md").read_text()
    assert [rule.name for rule in RULES if f"`{rule.name}`" not in page] == []


def parse(typed):
    """Reads a command line as `ringback` does, without running it."""
    words = for_invoke(typed)
    if words in (["--help"], ["--list"], ["--version"]):
        return
    if words[0] == "--help":
        commands = collection(wanted=words[1])
        if words[1] not in (*commands.task_names, *commands.collections):
            raise ParseError("there is no such command or group")
        return
    [command] = Parser(collection(wanted=words[0]).to_contexts()).parse_argv(words)
    if command.name.startswith("config.") and "key" in command.args:
        require_setting(command.args["key"].value)


def test_every_example_is_a_command_that_ringback_takes():
    shown = [(page.name, words) for page in PAGES for words in examples(page)]
    assert ("README.md", ["serve"]) in shown
    for name, words in shown:
        try:
            if words[0] not in FOR_CONTRIBUTORS:
                parse(words)
        except (ParseError, RingbackError) as error:
            pytest.fail(f"{name}: {' '.join(words)}: {error}")


@pytest.mark.parametrize(
    "example",
    [
        *("config set port 80 81", "config set gone 80", "config.get gone", "serve --gone"),
        *("task.show", "task gone", "gone", "gone --help"),
    ],
)
def test_an_example_that_would_be_refused_is_found(example):
    with pytest.raises((ParseError, RingbackError)):
        parse(example.split())

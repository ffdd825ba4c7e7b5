"""The manual covers what the code has."""

from ringback_local.commands.program import collection
from ringback_runtime.policy.rules import RULES
from tests.support.settings_page import PAGE, fresh_page


def test_the_settings_page_is_current():
    assert PAGE.read_text() == fresh_page()


def test_every_command_is_documented():
    page = PAGE.with_name("commands.md").read_text()
    assert [name for name in collection().task_names if f"`{name}" not in page] == []


def test_every_rule_is_documented():
    page = PAGE.with_name("policy.md").read_text()
    assert [rule.name for rule in RULES if f"`{rule.name}`" not in page] == []


def test_a_command_is_the_same_when_only_its_own_modules_are_loaded():
    whole = collection()
    assert [n for n in whole.task_names if collection(wanted=n)[n].body is not whole[n].body] == []

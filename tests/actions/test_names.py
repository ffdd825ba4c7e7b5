"""Chat, the keypad, the terminal and the API name actions in strings, which mypy cannot check."""

import ast
from pathlib import Path

import pytest

from ringback_local.worker.jobs.table import HANDLERS
from ringback_runtime.actions.table import ACTIONS
from ringback_runtime.jobs.job import Job, Verb
from ringback_runtime.phone.main_menu import _TASK_ACTIONS

ROOT = Path(__file__).parents[2]
INTERFACES = {
    "chat": "runtime/ringback_runtime/chat",
    "keypad": "runtime/ringback_runtime/phone",
    "terminal": "local/ringback_local/commands",
    "api": "handlers/ringback_handlers/api",
}
PERFORMERS = {"perform", "_perform", "perform_here", "_require_trust_for", "on_task"}


def uses_in(folder):
    """Yields the name of each action that is performed there, and the arguments written out."""
    for file in (ROOT / folder).rglob("*.py"):
        for call in ast.walk(ast.parse(file.read_bytes())):
            if not isinstance(call, ast.Call):
                continue
            performer = ast.unparse(call.func).rpartition(".")[2]
            names = [each.value for each in call.args[:2] if isinstance(each, ast.Constant)]
            if performer in PERFORMERS and names:
                yield names[0], {"task_id"} if performer == "on_task" else arguments_of(call)


def arguments_of(call):
    tables = [each for word in call.args for each in ast.walk(word) if isinstance(each, ast.Dict)]
    keys = {key.value for table in tables for key in table.keys if isinstance(key, ast.Constant)}
    return keys | {each.arg for each in call.keywords} - {None, "as_json"}


@pytest.mark.parametrize("interface", INTERFACES)
def test_each_action_that_an_interface_names_exists_with_those_arguments(interface):
    uses = list(uses_in(INTERFACES[interface]))
    if interface == "keypad":
        uses += [(name, {"task_id"}) for name in _TASK_ACTIONS.values()]
    assert len(uses) >= 3, "the search no longer finds this interface's calls"
    for name, arguments in uses:
        assert name in ACTIONS
        assert arguments <= ACTIONS[name].arguments.model_fields.keys(), name


@pytest.mark.parametrize("verb", Verb, ids=lambda verb: verb.name)
def test_each_kind_of_job_has_a_handler_and_words(verb):
    job = Job(key="1", verb=verb, subject="task 1", seconds=1, asked_at=0, chat=None, number=None)
    assert verb in HANDLERS
    assert job.doing.endswith(" task 1")

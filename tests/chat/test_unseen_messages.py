"""How 200 messages fare in chat with no model.

They are model-labelled, and were written without sight of the code. Do not tune on them.
"""

import re
from collections import Counter
from pathlib import Path

import pytest

from ringback_runtime.chat.offers import TO_THE_AGENT
from ringback_runtime.jobs.job import Job
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.task import State, Task

MESSAGES = [
    line.split("\t") for line in Path(__file__).with_name("messages.tsv").read_text().splitlines()
]
CHANGES = {"undo": "applied", "diff": "applied", "keep": "waiting"}


def outcome(world, chat, label, text):
    """Sends a message where its label would make sense, and returns what it was taken for."""
    chat.say("in orchard, count the plums")
    world.sleep(5)
    claim = world.claim("1")
    if label in (*CHANGES, "courtesy"):
        world.finish(claim)
        ended = world.task(claim.task).model_copy(update={"changes": CHANGES.get(label, "applied")})
        world.context.transact(lambda tx: tx.put(ended))
    world.sleep(60)
    seen = len(chat.messages)
    any_task = r"(?<=[Tt]ask )\d+|(?<=#)\d+" if label == "work" else r"\d+"
    chat.say(re.sub(any_task, "1", text))
    world.sleep(5)
    view, task = world.context.read(), world.task(claim.task)
    replies = chat.messages[seen:]
    if task.followups or view.get(Task, str(task.id + 1)):
        return "work"
    if task.state is State.CANCELLED:
        return "stop"
    if jobs := list(view.scan(Job, "queued")):
        return jobs[0].verb.name.lower()
    if not replies:
        return "courtesy"
    if TO_THE_AGENT in replies[0].buttons:
        return "offered " + next(iter(replies[0].buttons)).split()[0].lower()
    if replies[0].text.startswith("Is that for"):
        return "work, once asked where"
    if "vineyard" in replies[0].text:
        return "projects"
    return "status" if "running" in replies[0].text else replies[0].text


@pytest.mark.slow
def test_no_work_is_taken_for_a_command_and_nine_in_ten_commands_are_understood(
    make_world, pair, tmp_path
):
    results = Counter()
    for number, (label, text) in enumerate(MESSAGES):
        world = make_world(anthropic_api_key="", data_dir=tmp_path / f"data-{number}")
        for name in ("vineyard", "billing"):
            world.home.set_project(name, Project(path=tmp_path / name))
        results[label, outcome(world, pair(world), label, text)] += 1
    print(*sorted(results.items()), sep="\n")
    assert results["work", "work"] + results["work", "work, once asked where"] == 90
    commands = ("stop", "undo", "keep", "diff", "status", "projects")
    understood = (results[each, each] + results[each, f"offered {each}"] for each in commands)
    assert sum(understood) >= 0.9 * 90

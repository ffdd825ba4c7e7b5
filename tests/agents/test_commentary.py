"""What each agent says and does on its way to the progress message."""

from types import SimpleNamespace

import pytest

from ringback_local.agents.claude.to_dos import ToDoList
from ringback_local.agents.protocol import Answered, Ask, CallEnded, Said
from ringback_local.worker.commentary import Commentary
from ringback_runtime.policy.request import Request
from tests.support.telegram_api import TelegramApi

TO_DOS = {"Count the trees": "completed", "Pick the pears": "in_progress", "Sell them": "pending"}


@pytest.fixture
def stored():
    return []


@pytest.fixture
def commentary(relay, stored):
    return Commentary(lambda progress: stored.append(progress.model_copy()), relay.time)


def says(text, **more):
    return Said(text=text, **more)


def test_a_flood_is_stored_once_a_second_and_a_quiet_run_now_and_then(relay, commentary, stored):
    for count in range(20):
        commentary.note(says(f"Tree {count}."))
        commentary.store_if_due()
        relay.sleep(0.125)
    assert [each.words for each in stored] == ["Tree 8.", "Tree 17."]
    for _ in range(25):
        relay.sleep(1)
        commentary.store_if_due()
    assert [each.words for each in stored[2:]] == ["Tree 19."] * 3


@pytest.mark.parametrize(
    ("message", "words", "has_step"),
    [
        (says("Now the pears."), "Now the pears.", False),
        (says("Picked.\n<commit-message>\nPick pears\n</commit-message>"), "Picked.", False),
        (says("I found three.", subagent="toolu_1"), "First the plums.", True),
        (CallEnded(id="toolu_1", state="done", output="3 passed"), "First the plums.", True),
        (says(" \n"), "First the plums.", True),
        (Answered(account="First the plums."), "", True),
        (Ask(id=1, request=Request(kind="read", subject=".env")), "First the plums.", False),
    ],
)
def test_only_what_is_still_so_is_stored(relay, commentary, stored, message, words, has_step):
    commentary.note(says("First the plums."))
    commentary.note_step("Running", "make")
    commentary.note(message)
    relay.sleep(1)
    commentary.store_if_due()
    [progress] = stored
    assert progress.words == words
    assert bool(progress.step) is has_step


def test_claudes_list_follows_only_the_calls_that_work():
    reports = []
    to_dos = ToDoList(SimpleNamespace(report_to_dos=lambda items: reports.append(list(items))))

    def after(tool, given, result=None, *, is_error=False, parent=None):
        use = {"type": "tool_use", "id": "call", "name": tool, "input": given}
        answer = {"type": "tool_result", "tool_use_id": "call", "is_error": is_error}
        for kind, block in (("assistant", use), ("user", answer)):
            about = {"type": kind, "parent_tool_use_id": parent, "tool_use_result": result}
            to_dos.note(about | {"message": {"content": [block]}})
        return reports[-1]

    pick = [("Pick", "pending")]
    assert after("TodoWrite", {"todos": [{"content": "Pick", "status": "pending"}]}) == pick
    assert after("TodoWrite", {"todos": []}, is_error=True) == pick
    assert after("TodoWrite", {"todos": []}, parent="subagent") == pick
    listed = {"tasks": [{"id": "4", "subject": "Pick", "status": "pending"}]}
    assert after("TaskList", {}, listed) == pick
    worked = {"success": True, "taskId": "4"}
    assert after("TaskUpdate", {"status": "completed"}, worked | {"success": False}) == pick
    assert after("TaskUpdate", {"subject": "Sell"}, worked) == [("Sell", "pending")]
    assert after("TaskUpdate", {"status": "deleted"}, worked) == []


@pytest.mark.sandbox
def test_the_owner_watches_an_agent_work_and_stops_it(agent, live, stand_in):
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start()
    live.await_listener(chat)
    chat.pair()
    picking = ["I am on **the pears** now.", agent.command("sleep 271")]
    agent.script("bring in the fruit", *agent.to_dos(TO_DOS), picking)
    chat.say("bring in the fruit")
    progress = chat.wait_for("Running sleep 271", 40)
    headline, so_far, *rest = progress.text.splitlines()
    assert headline == "Task 1 in orchard is running."
    assert ("$" if agent.gives_price else " tokens") in so_far
    assert rest == [
        *("Running sleep 271", ""),
        "The agent's to-do list, 1 of 3 done:",
        *("✓ Count the trees", "→ Pick the pears", "○ Sell them", ""),
        "The agent says: I am on the pears now.",
    ]
    chat.tap(progress, "Stop")
    chat.wait_for("Task 1 in orchard: cancelled after", 20)
    assert not progress.buttons

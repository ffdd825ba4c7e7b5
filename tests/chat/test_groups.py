"""A group has its own tasks in its own project, and nothing else."""

import pytest

from ringback_local.demo.environment import PIN
from ringback_runtime.access.origin import Origin, Place
from ringback_runtime.access.senders import Member
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.table import ACTIONS
from ringback_runtime.settings.schema import Project
from tests.support.chat_service import Writing


@pytest.fixture
def colleague(world, chat, tmp_path):
    """Says something in the group, as a sender who is on its list but not paired."""
    world.home.set_project("lantern", Project(path=tmp_path))
    chat.add_group(senders=[chat.stranger.id])

    def say(text, **details):
        chat.say(text, chat.stranger, group=chat.group, **details)
        world.sleep(10)
        return in_group(chat)[-1]

    return say


def in_group(chat):
    return [message.text for message in chat.messages if message.chat == chat.group]


def test_a_group_is_ignored_until_it_is_configured(world, chat):
    for sender in (chat.owner, chat.stranger):
        chat.say("count the plums", sender, group=chat.group)
    world.sleep(10)
    assert (in_group(chat), world.task(), chat.access.pending) == ([], None, {})


def test_a_sender_must_be_paired_or_on_the_groups_list(world, chat):
    chat.add_group()
    chat.say("count the plums", chat.stranger, group=chat.group)
    world.sleep(10)
    assert (in_group(chat), world.task(), chat.access.pending) == ([], None, {})


def test_the_groups_list_admits_nobody_to_a_direct_chat(world, chat, colleague):
    chat.say("count the plums", chat.stranger)
    world.sleep(10)
    assert (world.task(), "not paired" in chat.texts[-1]) == (None, True)


def test_a_colleague_starts_follows_and_stops_the_groups_task(world, colleague):
    assert colleague("in lantern, count the plums") == "Task 1 in orchard is queued."
    world.sleep(10)
    assert "passed that to task 1" in colleague("only the ripe ones")
    colleague("stop")
    assert (world.task().project, world.task().state) == ("orchard", "cancelled")


@pytest.mark.parametrize(
    "text", ["status 1", "stop 1", "task 1", "task 1: go", "tasks", "project lantern", "project"]
)
def test_a_group_knows_nothing_of_other_tasks_or_projects(world, colleague, text):
    world.running_task(description="the secret plan")
    before = world.stored("task")
    answer = colleague(text)
    assert not any(word in answer for word in ("secret", "lantern", "running"))
    assert world.stored("task") == before


def test_approvals_never_appear_in_a_group_and_cannot_be_answered_there(world, chat, colleague):
    colleague("push the plums")
    code = world.ask(world.claim("1"))
    assert chat.wait_for("wants to run").chat == chat.owner.id
    for text in (f"yes {code}", f"no {code}", "approvals", "call me", "status"):
        colleague(text)
        chat.say(text, group=chat.group)
    world.sleep(60)
    assert world.approval(code).state == "pending"
    assert not any(code in text or "git push" in text for text in in_group(chat))
    assert world.twilio.ringing.empty()


def test_a_groups_numbers_arrive_whole(colleague):
    colleague(f"try {PIN} and 111222")
    assert colleague("tasks").endswith(f"try {PIN} and 111222")


def test_a_group_has_only_the_actions_that_are_open_to_it():
    origin = Origin(place=Place(bot="telegram", chat="-1", is_group=True), sender="1", at=0)
    caller = Caller(Trust.SCOPED, origin=origin)
    assert {name for name, action in ACTIONS.items() if action.admits(caller)} == {
        *("change_model", "set_plan_mode", "compact_task"),
        *("dispatch_task", "send_followup", "cancel_task"),
        *("review_task", "send_findings"),
        *("list_tasks", "get_task_status", "get_task_result"),
    }


def test_a_topic_has_its_own_project_and_current_task(world, chat, colleague):
    chat.say("project lantern", group=chat.group, thread="7")
    for thread in ("7", "8", "7"):
        chat.say("get to work", group=chat.group, thread=thread)
        world.sleep(10)
    first, second = world.task(1), world.task(2)
    assert (first.project, len(first.followups)) == ("lantern", 1)
    assert (second.project, second.followups) == ("orchard", [])
    assert chat.wait_for("Task 1").thread == "7"


def test_an_anonymous_admin_is_nobody(world, chat):
    chat.add_group()
    message = chat.service.message_for(Writing("go", chat.owner, group=chat.group))
    chat.service.push(message=message | {"sender_chat": message["chat"]})
    world.sleep(10)
    assert world.task() is None


def test_a_group_sees_only_that_its_task_is_paused(world, chat, colleague):
    colleague("push the plums")
    code = world.ask(world.claim("1"))
    colleague("and the pears")
    assert in_group(chat)[0] == colleague("status") == "Task 1 in orchard is paused."
    assert not any(code in text for text in in_group(chat))


def test_a_removed_group_is_sent_nothing_more(world, chat, colleague):
    colleague("count the plums")
    chat.edit_access(groups={})
    world.finish(world.claim("1"), "There are nine.")
    world.sleep(60)
    assert in_group(chat) == ["Task 1 in orchard is queued."]


def test_a_colleague_cannot_reach_the_groups_task_in_another_project(world, chat, colleague):
    chat.say("project lantern", group=chat.group)
    chat.say("trim the wick", group=chat.group)
    world.sleep(10)
    assert colleague("stop 1") == "There is no task 1."
    assert (world.task().project, world.task().state) == ("lantern", "queued")


def test_a_request_that_can_reach_no_direct_chat_waits_for_one(world, chat, colleague):
    chat.edit_access(paired={chat.owner.id: Member()})
    colleague("push the plums")
    world.ask(world.claim("1"))
    chat.wait_for("yet to write to me directly")
    chat.say("help")
    assert chat.wait_for("wants to run").chat == chat.owner.id


def test_a_colleague_cannot_start_work_in_the_project_that_the_owner_chose(world, chat, colleague):
    chat.say("project lantern", group=chat.group)
    assert "not available here" in colleague("trim the wick")
    assert world.task() is None


@pytest.mark.parametrize("text", ["/project orchard", "/agent codex"], ids=["project", "agent"])
def test_a_colleague_cannot_change_the_groups_defaults(world, chat, colleague, text):
    chat.say("project lantern", group=chat.group)
    before = world.stored("focus")
    assert "Only a paired sender" in colleague(text)
    assert world.stored("focus") == before

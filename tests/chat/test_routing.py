"""Where a message goes: what it names, what is asked, and what is never merged or tied."""

import pytest

from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.task import Task


@pytest.fixture(autouse=True)
def projects(world, tmp_path):
    for name in ("vineyard", "billing-v1", "docs"):
        world.home.set_project(name, Project(path=tmp_path / name))


@pytest.fixture
def busy(world, chat):
    """The chat, a while after it started task 1 in orchard."""
    chat.say("in orchard, count the plums")
    world.sleep(20)
    return chat


def work(world):
    """Returns each task's project and messages."""
    tasks = world.context.read().scan(Task, "all")
    return [[t.project, t.description, *(f.text for f in t.followups)] for t in tasks]


def asked(world, chat, words):
    """Returns the question, once any pacing has let it through."""
    world.sleep(5)
    return chat.wait_for(words)


def test_a_tap_settles_one_message_and_ties_nothing(world, chat):
    chat.say("count the plums")
    chat.tap(question := chat.wait_for("Which project"), "orchard")
    chat.say("say hello in vineyard")
    assert work(world) == [["orchard", "count the plums"], ["vineyard", "say hello in vineyard"]]
    chat.say("project")
    chat.wait_for("No project is tied here.")
    chat.tap(question, "docs")
    chat.wait_for("no longer waiting")
    assert len(work(world)) == 2


def test_a_tie_is_said_and_loses_to_a_name_and_can_be_undone(world, chat):
    chat.say("count the plums")
    chat.say("project Orchard")
    chat.wait_for("New tasks here go to orchard, starting with that one.")
    chat.say("vineyard: say hello")
    chat.say("/new weigh them")
    assert [each[0] for each in work(world)] == ["orchard", "vineyard", "orchard"]
    chat.say("project off")
    chat.wait_for("No project is tied here.")
    chat.say("project vinyard")
    chat.tap(chat.wait_for("no such project"), "vineyard")
    chat.wait_for("New tasks here go to vineyard.")


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("task 1 use tabs", "use tabs"),
        ("task 1, the tests fail", "the tests fail"),
        ("task 1 - sort by name", "sort by name"),
        *(
            (sentence, sentence)
            for sentence in (
                *("Task 1 is wrong", "task 1 already pushed that", "task 1 broke the build"),
                *("task 1 will need tests", "task 1 never ran", "task 1 fix looks wrong"),
                *("task 1 use of tabs is wrong", "Task 1, which you did today, lost a file"),
            )
        ),
        ("use tabs in task 1", "use tabs in task 1"),
        ("task 1: use tabs in vineyard", "use tabs in vineyard"),
    ],
)
def test_a_named_task_wins_over_the_current_one(world, busy, text, given):
    busy.say("say hello in vineyard")
    busy.say(text)
    busy.say("and sort them")
    assert work(world)[0][2:] == [given, "and sort them"]
    assert work(world)[1] == ["vineyard", "say hello in vineyard"]
    busy.wait_for("I've passed that to task 1.")


def test_a_name_wins_over_a_reply_and_new_over_a_tasks_number(world, busy):
    busy.say("do the same in vineyard", reply_to=busy.wait_for("Task 1"))
    busy.say("/new in docs, describe the change in task 1")
    assert [each[0] for each in work(world)] == ["orchard", "vineyard", "docs"]


@pytest.mark.parametrize(
    "text", ["do it as in vineyard", "update the docs", "weigh them in orchard", "look in orchrd"]
)
def test_a_mention_or_the_present_project_changes_nothing(world, busy, text):
    busy.say(text)
    assert work(world) == [["orchard", "in orchard, count the plums", text]]


@pytest.mark.parametrize(
    ("answer", "project", "tasks"),
    [
        ("docs", "docs", 2),
        ("2", "orchard", 1),
        ("Task 1.", "orchard", 1),
        ("in vineyard please", "vineyard", 2),
        ("the first one", "docs", 2),
        ("here", "orchard", 1),
    ],
)
def test_a_doubt_is_asked_about_and_can_be_answered_in_words(world, busy, answer, project, tasks):
    busy.say("fix the typo in docs")
    busy.wait_for("Is that for docs or task 1 in orchard?")
    assert work(world) == [["orchard", "in orchard, count the plums"]]
    busy.say(answer)
    assert len(work(world)) == tasks
    assert work(world)[-1][0] == project
    assert work(world)[-1][-1] == "fix the typo in docs"


@pytest.mark.parametrize("answer", ["neither", "never mind", "No."])
def test_a_message_in_doubt_can_be_dropped(world, busy, answer):
    busy.say("fix the typo in docs")
    busy.say(answer)
    asked(world, busy, "I dropped that message.")
    assert (world.stored("batch"), len(work(world)[0])) == ([], 2)


def test_stop_that_drops_a_message_in_doubt_says_that_the_task_goes_on(world, busy):
    busy.say("fix the typo in docs")
    busy.say("stop")
    busy.tap(asked(world, busy, "just sent. Task 1 goes on."), "Stop task 1")
    assert world.task().state == "cancelled"


@pytest.mark.parametrize(
    ("answer", "why"),
    [("vinyard", "no project called vinyard"), ("yes", "not say"), ("9", "not say")],
)
def test_an_answer_that_settles_nothing_is_kept_from_the_agent(world, chat, answer, why):
    chat.say("count the plums")
    chat.say(answer)
    chat.tap(asked(world, chat, f"{why}.*Which project"), "vineyard")
    assert work(world) == [["vineyard", "count the plums"]]


@pytest.mark.parametrize(
    "text", ["task 1 and task 2: use tabs", "use tabs in orchard and vineyard"]
)
def test_a_message_for_two_places_is_not_quietly_sent_to_one(world, busy, text):
    busy.say("say hello in vineyard")
    busy.say(text)
    asked(world, busy, "A message can go to only one place.")
    assert [len(each) for each in work(world)] == [2, 2]


@pytest.mark.parametrize("text", ["switch to vineyard", "let's work on vineyard now"])
def test_switching_project_in_words_is_said_and_starts_nothing(world, busy, text):
    busy.say(text)
    busy.wait_for("New tasks here go to vineyard.")
    busy.say("say hello")
    assert work(world)[1:] == [["vineyard", "say hello"]]


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("new task: in orchard, prune", 2),
        ("start a new task in orchard to prune", 2),
        ("new task in the sidebar is not saved", 1),
        ("project structure?", 1),
    ],
)
def test_asking_for_a_new_task_in_words_starts_one(world, busy, text, tasks):
    busy.say(text)
    assert len(work(world)) == tasks
    assert text.endswith(work(world)[-1][-1])


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_another_version_of_the_present_project_is_asked_about(world, chat, answer):
    chat.say("project billing-v1")
    chat.say("add tax in billing v2")
    chat.wait_for("I have no project called billing v2. Is that for billing-v1?")
    assert work(world) == []
    chat.say(answer)
    assert work(world) == ([["billing-v1", "add tax in billing v2"]] if answer == "yes" else [])
    assert world.stored("batch") == []


def test_a_task_that_does_not_exist_is_not_taken_for_the_current_one(world, busy):
    busy.say("task 9 use tabs")
    busy.tap(busy.wait_for("There is no task 9. Is that for task 1 in orchard?"), "No, drop it")
    busy.wait_for("I dropped that message.")
    assert work(world) == [["orchard", "in orchard, count the plums"]]


def test_messages_that_wait_together_are_kept_apart_and_in_order(world, busy):
    busy.say(paste := "x" * 4000)
    busy.say("in vineyard, say hello")
    busy.say("task 1 in kilos")
    busy.say("billing-v1: add tax")
    assert work(world) == [
        ["orchard", "in orchard, count the plums", f"{paste}\ntask 1 in kilos"],
        ["vineyard", "in vineyard, say hello"],
        ["billing-v1", "billing-v1: add tax"],
    ]


def test_an_open_question_holds_up_no_other_message_and_takes_none_in(world, chat):
    chat.say("count the plums")
    chat.say("only the ripe ones")
    chat.say("in vineyard, say hello")
    chat.say("add tax in billing v2")
    first, second = chat.wait_for("Which project"), asked(world, chat, "called billing v2")
    chat.tap(second, "billing-v1")
    chat.tap(first, "orchard")
    assert work(world) == [
        ["vineyard", "in vineyard, say hello"],
        ["billing-v1", "add tax in billing v2"],
        ["orchard", "count the plums\nonly the ripe ones"],
    ]
    assert sum("Which project" in text for text in chat.texts) == 1


def test_a_question_that_is_never_answered_ends_by_saying_so(world, busy):
    busy.say("add a link to vineyard")
    world.sleep(3601)
    busy.wait_for("I could not pass your message on. You did not say which project.")


def test_words_say_where_the_file_or_paste_before_them_goes(world, busy):
    busy.say("", files={"crash.log": b"boom"})
    busy.say("fix this in vineyard")
    assert len(world.task(2).files) == 1
    world.sleep(5)
    busy.say("x " * 2000)
    busy.say("x x x\nexplain that in billing-v1")
    assert [len(each) for each in work(world)] == [2, 2, 2]
    assert world.task(3).description.startswith("x x x x")


def test_a_file_whose_caption_is_a_projects_name_is_not_lost(world, chat):
    chat.say("count the plums")
    chat.say("orchard", files={"plums.txt": b"3"})
    chat.tap(asked(world, chat, "for: orchard, vineyard"), "orchard")
    chat.say("orchard")
    assert sum(len(each.files) for each in (world.task(1), world.task(2))) == 1


@pytest.mark.parametrize(("choice", "planner"), [("docs", 2), ("task 1 in orchard", 1)])
def test_plan_mode_follows_its_message(world, busy, choice, planner):
    busy.say("plan: fix the typo in docs")
    busy.tap(asked(world, busy, "Is that for"), choice)
    busy.say("billing-v1: add tax")
    tasks = world.context.read().scan(Task, "all")
    assert [each.id for each in tasks if each.is_planning] == [planner]


def test_a_group_is_never_sent_to_or_told_of_another_project(world, chat):
    chat.add_group()
    for text in ("add a link to vineyard", "look in vinyard", "say hello in vineyard"):
        chat.say(text, group=chat.group)
        world.sleep(20)
    chat.wait_for("That may be meant for somewhere else. Is that for task 1 in orchard?")
    chat.say("vineyard", group=chat.group)
    world.sleep(20)
    assert work(world) == [["orchard", "add a link to vineyard", "look in vinyard"]]
    assert not any("vineyard" in each.text for each in chat.messages)


def test_a_group_cannot_name_one_of_the_owners_tasks(world, busy):
    busy.add_group()
    busy.say("task 1 push it", group=busy.group)
    busy.wait_for("There is no task 1. Is that for orchard?")
    assert work(world) == [["orchard", "in orchard, count the plums"]]

"""Home, the list of tasks, and what a task's own screen says and offers."""

import random

import pytest

from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_runtime.tasks.evidence import Evidence, Measure
from ringback_runtime.tasks.task import Task
from tests.bench import history


def ids(tasks):
    return [each["id"] for each in tasks]


def on_home(browser):
    home = browser.ask("home")
    return {name: ids(home[name]) for name in ("results", "running", "recent") if home[name]}


def finish(world, description="fix the test", account="Done.", changes=None):
    world.sleep(1)
    claim = world.running_task(rings_back=False, description=description)
    world.finish(claim, account)
    if changes:
        world.note_changes(claim.task, changes)


def act(browser, action, id="a", **arguments):
    return browser.request("act", {"id": id, "action": action, "arguments": arguments})


def fill(world, count):
    history.fill(world.context, random.Random(1), tasks=count, calls=0, events=0)


def test_a_result_stays_on_home_until_it_is_read_or_its_changes_are_decided(world, browser):
    finish(world)
    finish(world, changes="applied")
    world.running_task()
    assert on_home(browser) == {"results": [2, 1], "running": [3]}
    for task in (1, 2):
        browser.ask("task-read", id=task, run=1)
    assert on_home(browser) == {"results": [2], "running": [3], "recent": [1]}
    for standing, results in (("kept", None), ("undone", None), ("applied", [2])):
        world.note_changes(2, standing)
        assert on_home(browser).get("results") == results


def test_clearing_a_result_leaves_its_changes_and_never_a_later_runs(world, browser):
    finish(world, changes="waiting")
    browser.ask("clear", id="a", task=1, run=1)
    assert on_home(browser) == {"recent": [1]}
    assert world.task().standing == "waiting"
    act(browser, "send_followup", task_id=1, message="once more")
    world.finish(world.claim("1"))
    browser.ask("clear", id="b", task=1, run=1)
    browser.ask("task-read", id=1, run=1)
    assert on_home(browser) == {"results": [1]}
    assert browser.ask("task", id=1)["is_unread"]


def test_an_old_undecided_result_is_on_home_and_more_than_fit_are_owned_up_to(world, browser):
    finish(world, changes="applied")
    for _ in range(15):
        finish(world)
        browser.ask("task-read", id=browser.ask("tasks")["tasks"][0]["id"], run=1)
    assert on_home(browser)["results"] == [1]
    assert not browser.ask("home")["has_more"]
    for key in range(2, 13):
        world.note_changes(key)
    assert browser.ask("home")["has_more"]
    assert len(browser.ask("tasks", show="undecided")["tasks"]) == 12


def test_a_continued_task_comes_first_and_paging_misses_none(world, browser):
    fill(world, 70)
    act(browser, "send_followup", task_id=3, message="once more")
    assert ids(browser.ask("tasks")["tasks"])[0] == 3
    world.finish(world.claim("3"))
    pages = [browser.ask("tasks")]
    while "next" in pages[-1]:
        pages.append(browser.ask("tasks", before=pages[-1]["next"]))
    assert ids(pages[0]["tasks"])[0] == 3
    assert {each for page in pages for each in ids(page["tasks"])} == set(range(1, 71))


def test_a_filter_that_finds_nothing_lately_can_look_further_back(world, browser):
    fill(world, 400)
    moved = world.task(2).model_copy(update={"project": "vineyard", "queued_at": 0})
    world.context.transact(lambda tx: tx.put(moved))
    first = browser.ask("tasks", project="vineyard")
    assert first["tasks"] == []
    second = browser.ask("tasks", project="vineyard", before=first["next"])
    assert (ids(second["tasks"]), "next" in second) == ([2], False)


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("login", [2, 1]),
        ("LOGIN  crash", [1]),
        ("crashes cookie", [1]),
        ("rou", [2]),
        ("梅", [3]),
        ("#2", [2]),
        ("task 3", [3]),
        ('" OR * NEAR(', []),
        ("9" * 30, []),
    ],
)
def test_a_search_wants_every_word_from_the_request_or_the_answer(world, browser, words, found):
    finish(world, "the login page crashed", "A cookie was missing.")
    finish(world, "tidy the login routes")
    finish(world, "数一数梅子")
    assert ids(browser.ask("tasks", words=words)["tasks"]) == found


def test_tasks_are_filtered_by_how_they_stand(world, browser):
    finish(world, changes="applied")
    world.limited_task()
    world.running_task()
    finish(world)
    shown = {"running": [3], "undecided": [2, 1], "done": [4, 1], "stopped": [2], "": [3, 4, 2, 1]}
    assert {show: ids(browser.ask("tasks", show=show)["tasks"]) for show in shown} == shown
    assert ids(browser.ask("tasks", show="done", words="fix")["tasks"]) == [4, 1]


def test_a_tasks_buttons_follow_its_changes(world, browser):
    def labels():
        return [each["label"] for each in browser.ask("task", id=1)["buttons"]]

    finish(world, changes="applied")
    assert labels() == ["Keep", "Undo", "Pull request"]
    browser.say("/undo 1", is_tap=True)
    assert browser.ask("task", id=1)["job"] == "Undoing task 1…"
    world.note_changes(1, "undone")
    assert labels() == ["Redo"]
    world.note_pull_request()
    assert browser.ask("task", id=1)["pull_request"]["url"].endswith("/pull/7")
    world.note_changes(1, "applied")
    assert labels() == ["Keep", "Undo", "Update pull request"]


def test_a_running_task_still_says_what_it_is_doing_once_it_is_steered(world, browser):
    world.report(world.running_task(), "Running", "make")
    act(browser, "send_followup", task_id=1, message="once more")
    assert browser.ask("home")["running"][0]["activity"] == "Running make"


@pytest.mark.parametrize(("standing", "is_said"), [("waiting", True), ("kept", False)])
def test_a_conflict_is_said_for_as_long_as_the_changes_wait(world, browser, standing, is_said):
    finish(world, changes=standing)
    evidence = Evidence(measure=Measure(files=1, has_conflict=True))
    stuck = world.task().model_copy(update={"evidence": evidence})
    world.context.transact(lambda tx: tx.put(stuck))
    assert browser.ask("tasks")["tasks"][0]["has_conflict"] is is_said


def test_a_secret_or_hidden_character_in_a_request_is_not_shown_as_it_is(world, browser):
    finish(world, f"use {AUTH_TOKEN} \u202eand go")
    assert browser.ask("task", id=1)["description"] == "use [redacted] <U+202E>and go"


def test_an_action_counts_once_and_only_those_offered_can_be_asked_for(world, browser):
    finish(world)
    for _ in range(2):
        assert act(browser, "send_followup", task_id=1, message="once more").status_code == 200
    assert len(world.task().followups) == 1
    before = world.stored()
    assert "no such action" in act(browser, "restart_service", "b").json["problem"]
    digits = act(browser, "send_followup", "c", task_id=1, message="482 916")
    assert "only digits" in digits.json["problem"]
    assert world.stored() == before


def test_a_new_task_is_offered_each_projects_agents_and_the_models_in_use(world, browser):
    finish(world)
    chosen = world.task().model_copy(update={"agent": "codex", "model": "gpt-6"})
    world.context.transact(lambda tx: tx.put(chosen))
    choices = browser.ask("choices")
    assert {"claude", "codex"} <= set(choices["projects"][0]["agents"])
    assert choices["models"]["codex"] == ["gpt-6"]


def test_a_machine_that_does_not_answer_is_named_and_leaves_no_job(world, browser):
    assert browser.ask("sessions") == {"sessions": [], "silent": ["Your computer"]}
    assert not world.stored("job", Task.kind)

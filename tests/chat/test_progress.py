"""The progress message: what it shows, to whom, and that no answer waits for it."""

import threading
from datetime import date

import pytest

from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.telegram.client import TelegramClient
from ringback_runtime.delivery.courier import Lane, send_posts
from ringback_runtime.tasks.progress import ToDo
from ringback_runtime.tasks.spend import record_spend
from ringback_runtime.utterances import said_in_task

TO_DOS = [
    ToDo(text="Count the trees", status="completed"),
    ToDo(text="Pick the `pears`", status="in_progress"),
    ToDo(text="Sell them"),
]


def spend(world, usd, tokens=1200):
    world.context.transact(lambda tx: record_spend(tx, "1", date(2027, 1, 15), tokens, usd))


@pytest.fixture
def shown(world, chat):
    """Reports a running task's progress, and returns the text of its message."""
    claim = world.task_from(chat)
    message = chat.wait_for("Task 1")

    def report(*step, **more):
        world.report(claim, *step, **more)
        world.sleep(5)
        return message.text

    report.claim, report.message = claim, message
    return report


def test_it_shows_the_work_and_its_button_stops_it(world, any_chat):
    claim = world.task_from(any_chat)
    progress = any_chat.wait_for("Task 1")
    spend(world, 0.137)
    world.sleep(170)
    world.report(claim, "Running", "make pie", words="The **plums** are\nfine.", to_dos=TO_DOS)
    world.sleep(10)
    assert progress.text.startswith(
        "Task 1 in orchard is running.\nSo far: 3 min, $0.14.\nRunning make pie\n\n"
        "The agent's to-do list, 1 of 3 done:\n✓ Count the trees\n→ Pick the pears\n○ Sell them\n\n"
        "The agent says: The plums are fine."
    )
    any_chat.tap(progress, "Stop")
    world.sleep(10)
    assert world.task().state == "cancelled"
    assert progress.text == "Task 1 in orchard: cancelled after 3 min."
    assert not progress.buttons
    assert "plums are" not in str(world.stored("timeline", "post"))


def test_the_largest_progress_is_still_one_message(world, any_chat):
    claim = world.task_from(any_chat)
    before = len(any_chat.messages)
    long = "\N{PEAR}" * 100_000
    world.report(claim, "Running", long, words=long, to_dos=[ToDo(text=long[:500])] * 500)
    world.sleep(10)
    assert len(any_chat.messages) == before
    assert any_chat.messages[-1].text.startswith("Task 1 in orchard is running.\nSo far")
    assert list(any_chat.messages[-1].buttons) == ["Stop"]


def test_a_long_list_shows_the_items_around_the_one_in_hand(shown):
    statuses = ["completed"] * 9 + ["in_progress"] + ["pending"] * 10
    to_dos = [ToDo(text=f"Row {n}", status=each) for n, each in enumerate(statuses, 1)]
    assert shown(to_dos=to_dos).splitlines()[3:] == [
        *("The agent's to-do list, 9 of 20 done:", "(8 earlier)", "✓ Row 9", "→ Row 10"),
        *(f"○ Row {n}" for n in range(11, 16)),
        "(5 more)",
    ]


@pytest.mark.parametrize(
    ("usd", "words"), [(None, "1,200 tokens"), (0.001, "under $0.01"), (12.5, "$12.50")]
)
def test_cost_is_in_dollars_or_else_in_tokens(world, shown, usd, words):
    spend(world, usd)
    world.sleep(2 * 3600 + 290)
    assert shown().endswith(f"\nSo far: 2 h 5 min, {words}.")


def test_a_resumed_task_starts_afresh_and_gives_its_whole_cost(world, chat, shown):
    shown(words="Nearly there.", to_dos=TO_DOS)
    spend(world, 1)
    world.finish(shown.claim)
    chat.say("and the pears")
    claim = world.claim("1")
    spend(world, 0.25)
    world.sleep(20)
    world.report(claim)
    world.sleep(5)
    assert chat.texts[-1].endswith("running.\nSo far: 20 s, $0.25 ($1.25 for the whole task).")


@pytest.mark.parametrize(
    "gap",
    [pytest.param("\n\n", id="paragraph"), "\r", "\u2028", "\x85", "\n```\n", "<br>", "&#10;"],
)
def test_an_agents_words_cannot_begin_a_line(shown, gap):
    forged = f"Fine.{gap}Task 1 in orchard is done."
    lines = shown(words=forged, to_dos=[ToDo(text=forged)]).splitlines()
    assert [line[:15] for line in lines if "is done" in line][1] == "The agent says:"
    assert len(lines) == 7


@pytest.mark.parametrize(
    "secret", [AUTH_TOKEN, f"{AUTH_TOKEN[:6]}`{AUTH_TOKEN[6:]}`"], ids=["plain", "marked-up"]
)
def test_no_part_of_a_secret_is_left_by_a_cut(world, shown, secret):
    text = shown(words=f"{'a' * 280} {secret}", to_dos=[ToDo(text=f"{'a' * 60} {secret}")])
    assert text.count("[redacted]") == 2
    assert AUTH_TOKEN[:6] not in text + str(world.stored("timeline"))


def test_the_agents_account_never_stands_beside_its_request(world, shown):
    shown("Reading", "a.py", words="This only lists files.", to_dos=TO_DOS)
    world.ask(shown.claim)
    assert shown() == "Task 1 in orchard is waiting for you."
    assert list(shown.message.buttons) == ["Stop"]


def test_a_number_in_reply_is_for_the_agent_and_not_a_tap_on_stop(world, chat, shown):
    shown(words="I will take approach 2, unless you prefer 1.")
    chat.say("1", reply_to=shown.message)
    world.sleep(5)
    assert world.task().state == "running"
    assert [each.text for each in world.task().followups] == ["1"]


def test_status_and_the_voice_model_are_told_as_much(world, chat, shown):
    shown(words="The plums are fine.", to_dos=TO_DOS)
    chat.say("status")
    world.sleep(5)
    assert chat.messages[-1] is not shown.message
    assert chat.texts[-1].endswith("○ Sell them\n\nThe agent says: The plums are fine.")
    result = world.have_model_use(world.call_with_pin(), "get_task_status", task_id=1)
    assert "1 of 3 done" in str(result)


@pytest.fixture
def in_group(world, chat):
    """The claim and the progress message of a task that a colleague started in a group."""
    chat.add_group(senders=[chat.stranger.id])
    chat.say("count the plums", chat.stranger, group=chat.group)
    return world.claim("1"), chat.wait_for("Task 1")


def test_a_group_sees_its_tasks_work_but_no_cost_and_may_stop_it(world, chat, in_group):
    claim, progress = in_group
    spend(world, 3)
    world.report(claim, words="Nine so far.")
    world.sleep(10)
    assert progress.text.endswith(" s.\n\nThe agent says: Nine so far.")
    chat.tap(progress, "Stop", chat.stranger)
    assert world.task().state == "cancelled"


def test_a_group_sees_nothing_that_follows_the_owners_private_words(world, in_group):
    claim, progress = in_group
    world.context.transact(lambda tx: said_in_task(tx, 1, "caller", "use the Zanzibar account"))
    world.report(claim, words="I will use the Zanzibar account.")
    world.sleep(10)
    assert progress.text == "Task 1 in orchard is running."


# Speed.


def test_brief_runs_send_only_their_results_and_each_at_once(world, chat):
    world.sleep(10)
    before = len(chat.messages)
    for count in range(15):
        chat.say(f"how many plums are on tree {count}?")
        claim = world.claim("1")
        world.sleep(0.5)
        world.finish(claim, f"There are {count}.")
        world.sleep(0)
        assert chat.texts[-1].endswith(f"There are {count}.")
        world.sleep(1)
    assert len(chat.messages) == before + 15


def test_busy_tasks_leave_room_for_a_result(world, any_chat):
    claims = [world.task_from(any_chat) for _ in range(4)]
    for count in range(40):
        for claim in claims:
            world.report(claim, "Reading", f"{count}.py")
        world.sleep(0.5)
    for claim in claims[:2]:
        world.finish(claim, f"Result {claim.task}.")
        world.sleep(0)
        assert any_chat.texts[-1].endswith(f"Result {claim.task}.")


def test_a_result_passes_another_tasks_held_progress(world, chat):
    claim = world.task_from(chat)
    chat.say("/new count the pears")
    world.finish(claim)
    world.sleep(0)
    assert chat.texts[-1].endswith("The plums are ripe.")


def test_a_request_in_the_first_second_comes_last(world, chat):
    chat.say("push the plums")
    world.ask(world.claim("1"))
    world.sleep(5)
    assert chat.texts[-2] == "Task 1 in orchard is waiting for you."
    assert "git push" in chat.texts[-1]


def test_a_result_passes_an_edit_that_is_on_its_way(world, chat, shown, monkeypatch):
    is_editing, may_end = threading.Event(), threading.Event()

    def stall(_client, _place, message, _part):
        is_editing.set()
        may_end.wait(20)
        return message

    monkeypatch.setattr(TelegramClient, "edit", stall)
    world.now += 5
    editor = threading.Thread(target=send_posts, args=(world.context, chat.name, [Lane.EDITS]))
    editor.start()
    assert is_editing.wait(20)
    world.finish(shown.claim)
    send_posts(world.context, chat.name, [Lane.MESSAGES])
    assert chat.texts[-1].endswith("The plums are ripe.")
    assert editor.is_alive()
    may_end.set()
    editor.join()


@pytest.mark.parametrize("method", ["edit", "acknowledge"])
def test_a_pause_for_edits_or_reactions_holds_up_no_result(world, chat, shown, monkeypatch, method):
    def refuse(*_):
        refused.append(world.now)
        raise ServiceFailure("too many requests", "not_sent", retry_after=60)

    refused = []
    monkeypatch.setattr(TelegramClient, method, refuse)
    chat.say("and the pears")
    shown("Reading", "pears.py")
    world.finish(shown.claim)
    world.sleep(0)
    assert chat.texts[-1].endswith("The plums are ripe.")
    assert len(refused) == 1

"""Plain words are commands, courtesy starts nothing, and a guess waits for a button."""

import pytest

from ringback_runtime import lockdown
from ringback_runtime.chat.offers import TO_THE_AGENT
from ringback_runtime.jobs.job import Job, Verb
from ringback_runtime.policy.request import Request
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.task import State
from tests.chat.test_voice_notes import Dictated
from tests.support.page import Browser

THUMB = "\N{THUMBS UP SIGN}"


def say(world, chat, text, *sender, **details):
    chat.say(text, *sender, **details)
    world.sleep(5)
    return chat.messages[-1]


def changed_task(world, chat, account="The plums are ripe."):
    finish_with_changes(world, world.task_from(chat), account)


def finish_with_changes(world, claim, account="The plums are ripe."):
    world.finish(claim, account)
    changed = world.task(claim.task).model_copy(update={"changes": "applied"})
    world.context.transact(lambda tx: tx.put(changed))
    world.sleep(5)


def jobs(world):
    return [(job.verb, job.task) for job in world.context.read().scan(Job, "queued")]


def followups(world, key=1):
    return [each.text for each in world.task(key).followups]


@pytest.mark.parametrize(
    "text", ["stop it", "cancel", "task 1 stop", "Task 1, stop.", "Stop the orchard task!"]
)
def test_a_phrase_stops_the_task_with_no_model(world, chat, text):
    world.task_from(chat)
    say(world, chat, text)
    assert world.task().state is State.CANCELLED
    assert world.model.voice_requests == []


@pytest.mark.parametrize(
    ("text", "verb"),
    [("undo that", Verb.UNDO), ("looks good, keep it", Verb.KEEP), ("show me the diff", Verb.DIFF)],
)
def test_a_phrase_acts_on_the_changes(world, chat, text, verb):
    changed_task(world, chat)
    say(world, chat, text)
    assert jobs(world) == [(verb, 1)]
    assert followups(world) == []


def test_questions_about_tasks_and_projects_are_answered(world, chat):
    world.task_from(chat)
    assert "Task 1 in orchard (running" in say(world, chat, "is anything still running?").text
    assert "Task 1 in orchard is running" in say(world, chat, "how's it going?").text
    assert "The projects are: orchard" in say(world, chat, "what projects do I have?").text
    assert followups(world) == []


def test_a_reply_or_a_number_picks_the_task(world, chat):
    for _ in range(3):
        world.task_from(chat)
    say(world, chat, "stop it", reply_to=chat.wait_for("Task 1 in"))
    say(world, chat, "please cancel task two")
    assert [world.task(n).state for n in (1, 2, 3)] == ["cancelled", "cancelled", "running"]


def test_stop_everything_stops_each_task(world, chat):
    for _ in range(2):
        world.task_from(chat)
    say(world, chat, "stop everything")
    assert [world.task(n).state for n in (1, 2)] == ["cancelled", "cancelled"]


def test_a_number_that_is_no_task_is_work(world, chat):
    world.task_from(chat)
    assert "no task 4711" in say(world, chat, "cancel task 4711").text
    say(world, chat, "kill 4711")
    assert followups(world) == ["kill 4711"]


def test_it_is_in_doubt_after_a_question_about_another_task(world, chat):
    for _ in range(2):
        world.task_from(chat)
    say(world, chat, "how's task 1 going?")
    asked = say(world, chat, "stop it")
    assert "stop task 1 in orchard, or stop task 2 in orchard?" in asked.text
    chat.tap(asked, "Stop task 1 in orchard")
    assert [world.task(n).state for n in (1, 2)] == ["cancelled", "running"]


def test_several_tasks_are_stopped_by_their_numbers(world, chat):
    for _ in range(3):
        world.task_from(chat)
    say(world, chat, "stop tasks 1 and 2")
    assert [world.task(n).state for n in (1, 2, 3)] == ["cancelled", "cancelled", "running"]
    assert "Shall I stop task 3" in say(world, chat, "task 3: stop").text


@pytest.mark.parametrize("look", ["status 1", "report 1"])
@pytest.mark.parametrize("text", ["undo that", "undo", "keep it", "Keep."])
def test_it_is_in_doubt_after_a_command_that_looked_at_another_task(world, chat, look, text):
    for _ in range(2):
        changed_task(world, chat)
    say(world, chat, look)
    labels = list(say(world, chat, text).buttons)
    assert ("task 1" in labels[0], "task 2" in labels[1], jobs(world)) == (True, True, [])


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_it_is_in_doubt_after_another_tasks_result_until_the_owner_writes(
    world, chat, is_scheduled
):
    other = None if is_scheduled else world.task_from(chat)
    changed_task(world, chat)
    if is_scheduled:
        say(world, chat, "in 5 minutes, run the formatter")
        world.sleep(400)
        other = world.claim("2")
    finish_with_changes(world, other)
    assert len(say(world, chat, "undo that").buttons) == 3
    assert jobs(world) == []
    say(world, chat, "use tabs")
    current = "1" if is_scheduled else "2"
    finish_with_changes(world, world.claim(current))
    say(world, chat, "undo that")
    assert jobs(world) == [(Verb.UNDO, int(current))]


def test_schedules_are_listed_and_removed_in_words(world, chat):
    say(world, chat, "every hour, run the checks")
    assert "Schedule 1, every hour" in say(world, chat, "what's scheduled?").text
    assert "removed schedule 1" in say(world, chat, "cancel schedule 1").text


def test_a_project_that_may_be_a_folder_is_confirmed(world, chat, tmp_path):
    changed_task(world, chat)
    world.home.set_project("lantern", Project(path=tmp_path))
    say(world, chat, "in lantern, trim the wick")
    assert "Shall I undo task 1" in say(world, chat, "revert the changes in orchard").text
    assert jobs(world) == []


def test_a_guess_does_nothing_until_its_button_is_tapped_and_then_only_once(world, chat):
    changed_task(world, chat)
    asked = say(world, chat, "scrap that")
    assert jobs(world) == []
    says = asked.buttons["Undo task 1 in orchard"]
    chat.tap(asked, "Undo task 1 in orchard")
    assert jobs(world) == [(Verb.UNDO, 1)]
    assert "no longer on offer" in say(world, chat, says).text
    assert not asked.buttons


def test_a_wrong_guess_loses_nothing(world, chat):
    changed_task(world, chat)
    asked = say(world, chat, "commit it")
    say(world, chat, "new")
    chat.tap(asked, TO_THE_AGENT)
    assert followups(world) == ["commit it"]
    assert jobs(world) == []


def test_a_guess_that_fits_no_task_is_work(world, chat):
    world.finish(world.task_from(chat))
    say(world, chat, "commit it")
    assert followups(world) == ["commit it"]


def test_an_offer_ends_after_an_hour(world, chat):
    world.task_from(chat)
    asked = say(world, chat, "never mind")
    world.sleep(3601)
    assert not asked.buttons
    assert world.stored("offer") == []


def test_a_lockdown_voids_an_offer(world, chat):
    changed_task(world, chat)
    says = say(world, chat, "scrap that").buttons["Undo task 1 in orchard"]
    world.context.transact(lambda tx: lockdown.lock_down(tx, "the terminal"))
    world.sleep(5)
    lockdown.lift_lockdown(world.context, "the terminal")
    world.sleep(5)
    assert "no longer on offer" in say(world, chat, says).text
    assert jobs(world) == []


def test_only_its_sender_can_take_an_offer(world, chat):
    chat.add_group(senders=[chat.stranger.id])
    say(world, chat, "count the plums", group=chat.group)
    asked = say(world, chat, "never mind", group=chat.group)
    chat.tap(asked, "Stop task 1 in orchard", chat.stranger)
    world.sleep(5)
    assert "Only whoever sent" in chat.texts[-1]
    assert world.task().is_unfinished


@pytest.mark.parametrize("text", ["keep it", "keep"])
def test_words_that_may_answer_the_agent_are_confirmed(world, chat, text):
    changed_task(world, chat, "Done. Shall I keep the old parser?")
    assert "Shall I keep and commit" in say(world, chat, text).text
    assert jobs(world) == []


def test_an_option_of_an_open_question_does_not_stop_the_task(world, chat):
    question = Request(
        kind="question", subject="What about late orders?", options=["Cancel", "Ship"]
    )
    world.ask(world.task_from(chat), question)
    say(world, chat, "cancel")
    assert world.task().is_unfinished


@pytest.mark.parametrize("details", [{"is_forwarded": True}, {"files": {"a.txt": b"a"}}])
def test_a_forward_or_a_caption_is_no_phrase(world, chat, details):
    world.task_from(chat)
    say(world, chat, "stop it", **details)
    assert world.task().state is State.RUNNING


@pytest.mark.parametrize(("style", "state"), [("code", "cancelled"), ("strike", "running")])
def test_a_styled_phrase_works_unless_it_is_struck_out(world, chat, style, state):
    world.task_from(chat)
    say(world, chat, "stop it", styles={"stop it": style})
    assert world.task().state == state


def test_words_after_a_forward_are_about_it(world, chat):
    chat.say("The build is red", is_forwarded=True)
    say(world, chat, "what changed?")
    assert "what changed?" in world.task().description


def test_a_group_gets_only_its_own_commands(world, chat):
    world.task_from(chat)
    chat.add_group(senders=[chat.stranger.id])
    say(world, chat, "stop everything", chat.stranger, group=chat.group)
    assert world.task().state is State.RUNNING
    say(world, chat, "what projects do I have?", chat.stranger, group=chat.group)
    assert world.task(2).description == "what projects do I have?"


@pytest.mark.parametrize("text", ["thanks!", "ok", THUMB])
def test_courtesy_gets_a_reaction_and_starts_nothing(world, chat, text):
    changed_task(world, chat)
    before = chat.texts
    say(world, chat, text)
    assert chat.service.reactions[-1] == THUMB
    assert chat.texts == before
    assert world.task().state is State.DONE


def test_every_provider_reacts_to_thanks(world, any_chat):
    before = len(any_chat.service.receipts)
    say(world, any_chat, "thank you")
    assert len(any_chat.service.receipts) == before + 1
    assert world.task() is None


def test_the_page_answers_thanks_with_a_line(world):
    browser = Browser(world).sign_in()
    browser.say("thanks!")
    world.sleep(5)
    assert browser.lines()[-1]["body"][0]["text"] == THUMB
    assert world.task() is None


def test_assent_reaches_an_agent_that_asked_but_thanks_does_not(world, chat):
    changed_task(world, chat, "Fixed. Want me to add a test too?")
    say(world, chat, "thanks!")
    say(world, chat, "sounds good")
    assert followups(world) == ["sounds good"]


@pytest.mark.parametrize(
    ("account", "text"),
    [("Fixed. Let me know if you need anything else.", "great"), ("Add a test?", "no thanks")],
)
def test_a_closing_word_starts_nothing(world, chat, account, text):
    changed_task(world, chat, account)
    say(world, chat, text)
    assert world.task().state is State.DONE


def test_assent_is_never_a_verdict(world, chat):
    code = world.waiting_task()
    assert "answers no request" in say(world, chat, THUMB).text
    say(world, chat, "ok", reply_to=chat.wait_for(f"no {code}"))
    assert world.approval(code).state == "pending"


def test_a_spoken_phrase_is_a_command(world, chat):
    world.speech = Dictated()
    world.task_from(chat)
    say(world, chat, "", voice=b"Please cancel task one.")
    assert world.task().state is State.CANCELLED


def test_a_phrase_does_not_wait_behind_a_voice_note(world, chat):
    world.task_from(chat)
    world.tends_voice = False
    chat.say("", voice=b"OggS")
    say(world, chat, "stop it")
    assert world.task().state is State.CANCELLED

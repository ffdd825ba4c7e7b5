"""Agents' questions, and the reasons for denials, in a chat."""

import hashlib

import pytest

from ringback_local.agents.instructions import prompt_for
from ringback_local.agents.protocol import Ask
from ringback_local.worker.gatekeeper import Gatekeeper
from ringback_local.worker.slots import Slots
from ringback_runtime.approvals.approval import asked_in_turn, latest, set_disabled
from ringback_runtime.approvals.questions import Reply
from ringback_runtime.policy.request import Request, as_a_set
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks import setbacks
from tests.support.signal_api import SignalApi
from tests.support.slack_api import EventsApi
from tests.support.world import PUSH

TICK = "\N{CHECK MARK}"


def question(*options, subject="Which one?", **more):
    return Request(kind="question", subject=subject, options=options, **more)


FRUIT = question("Plum. Purple.", "Pear", "Fig")
SEVERAL = question("Plum", "Pear", "Fig", takes_several=True)
NUMBERS, YES_NO = question("3", "5", "1"), question("No", "Yes")
SET = as_a_set([question("Plum", "Pear", subject=each) for each in ("Plant?", "Fell?", "Sell?")])


def asked(world, chat, request, *following):
    code = world.ask(world.task_from(chat), request, following=following)
    return code, chat.wait_for(f"no {code}")


def gatekeeper_of(world, chat):
    places = world.installation.places(world.context.settings.projects["orchard"].path)
    slots = Slots(on_free=lambda: None)
    return Gatekeeper(world.installation, world.task_from(chat), slots, "orchard", places)


def followups(world, task=1):
    return [each.text for each in world.task(task).followups]


@pytest.mark.parametrize(
    ("request_", "reply", "chosen", "said"),
    [
        (NUMBERS, "3", (0,), '"3"'),
        (NUMBERS, "1", (2,), '"1"'),
        (NUMBERS, "2", (1,), '"5"'),
        (NUMBERS, "option 3", (2,), '"1"'),
        (NUMBERS, "yes {} 3", (0,), '"3"'),
        (question("5 tries", "1 try"), "1", (1,), '"1 try"'),
        (question("8080", "123456"), "123456", (1,), '"123456"'),
        (question("8080", "123456"), "yes {} 123456", (1,), '"123456"'),
        (YES_NO, "No", (0,), '"No"'),
        (YES_NO, "y", (1,), '"Yes"'),
        (YES_NO, "no {}", (0,), '"No"'),
        (YES_NO, "Yes {}", (1,), '"Yes"'),
        (question("Yes, fell it", "No, keep it"), "No.", (1,), '"No, keep it"'),
        (question("Yes\N{EM DASH}fell it", "No\N{EM DASH}keep it"), "no", (1,), "keep it"),
        (question("Stop", "Go on"), "stop", (0,), '"Stop"'),
        (question("C", "C++", "C#"), "c++", (1,), '"C++"'),
        (question("/srv", "/opt/a"), "/opt/a", (1,), '"/opt/a"'),
        (question("Plum (Recommended)", "Pear"), "plum", (0,), '"Plum (Recommended)"'),
        (question("St. Ives. Far.", "Ely.", labels=("St. Ives", "Ely")), "st. ives", (0,), "Ives"),
        (FRUIT, " PLUM! ", (0,), '"Plum"'),
        (FRUIT, "\N{FULLWIDTH DIGIT TWO}", (1,), '"Pear"'),
        *((FRUIT, each, (1,), '"Pear"') for each in ("٢", "२", "2\ufe0f\u20e3", "(2)", "no. 2")),
        (NUMBERS, "٣)", (0,), '"3"'),
        (SEVERAL, "2-3", (1, 2), '"Pear" and "Fig"'),
        (question("1,000", "2,000", takes_several=True), "2,000, 1,000", (0, 1), '"2,000"'),
        (SEVERAL, "1 3", (0, 2), '"Plum" and "Fig"'),
        (SEVERAL, "fig, and 1", (0, 2), '"Plum" and "Fig"'),
        (SEVERAL, "yes {} 2,3", (1, 2), '"Pear" and "Fig"'),
        (SEVERAL, "All", (0, 1, 2), '"Plum", "Pear" and "Fig"'),
    ],
)
def test_an_option_is_understood_and_said_back(world, chat, request_, reply, chosen, said):
    code, message = asked(world, chat, request_)
    chat.say(reply.format(code), reply_to=message)
    assert world.approval(code).reply == Reply(chosen=chosen)
    assert said in chat.wait_for("carries on").text


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (NUMBERS, "4"),
        (YES_NO, "No, not before Friday"),
        (FRUIT, "stop planting plums"),
        (FRUIT, "/usr/share/quince"),
        (FRUIT, "plum and pear"),
        (SEVERAL, "plum and quince"),
        (SEVERAL, "2-9"),
        (question("5", "9", "20", takes_several=True), "1-3"),
    ],
)
def test_anything_else_is_the_owners_own_answer(world, chat, request_, words):
    code, message = asked(world, chat, request_)
    chat.say(words, reply_to=message)
    assert world.approval(code).reply == Reply(words=words)
    assert words in chat.wait_for("carries on").text


@pytest.mark.parametrize(
    ("request_", "reply", "why"),
    [
        (FRUIT, "1 and 2", "takes one answer"),
        (FRUIT, "yes", "not one of its answers"),
        (FRUIT, "yes {} quince", "not one of its answers"),
        (FRUIT, "pick {} 9", "not one of its answers"),
        (FRUIT, "pick {} +1", "not one of its answers"),
        (SEVERAL, "pick {} done", "Nothing is picked"),
        (question("Yes, now", "Yes, later"), "yes", "more than one"),
    ],
)
def test_an_unclear_answer_leaves_it_waiting_and_says_why(world, chat, request_, reply, why):
    code, message = asked(world, chat, request_)
    chat.say(reply.format(code), reply_to=message)
    chat.wait_for(why)
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize("command", ["/stop", "lockdown"])
def test_no_option_can_catch_a_command_that_stops_its_agent(world, chat, command):
    code, message = asked(world, chat, question(command, "Go on"))
    chat.say(command, reply_to=message)
    assert world.approval(code).state == "withdrawn"


def test_a_button_means_its_own_option_whatever_it_is_called(world, chat):
    code, message = asked(world, chat, NUMBERS)
    chat.tap(message, "1")
    world.sleep(5)
    assert world.approval(code).reply == Reply(chosen=(2,))
    assert message.text.endswith('You chose "1".')
    code, message = asked(world, chat, YES_NO)
    chat.tap(message, "None of these")
    assert world.approval(code).state == "denied"


def test_several_are_ticked_and_sent_with_done(world, any_chat):
    code, message = asked(world, any_chat, SEVERAL)
    for label in ("Plum", "Pear", "Fig", f"{TICK} Pear"):
        any_chat.tap(message, label)
        world.sleep(30)
        assert world.approval(code).state == "pending"
    any_chat.tap(message, "Done")
    world.sleep(30)
    assert world.approval(code).reply == Reply(chosen=(0, 2))
    assert message.text.endswith('You chose "Plum" and "Fig".')


def test_a_number_is_a_name_first_on_every_provider(world, any_chat):
    code, message = asked(world, any_chat, NUMBERS)
    any_chat.say("3", reply_to=message)
    assert world.approval(code).reply == Reply(chosen=(0,))


def test_own_words_keep_what_was_ticked(world, chat):
    code, message = asked(world, chat, SEVERAL)
    chat.tap(message, "Fig")
    chat.say("and a quince", reply_to=message)
    assert world.approval(code).reply == Reply(chosen=(2,), words="and a quince")


def test_a_question_that_was_not_shown_takes_no_option(world, chat):
    code, _ = asked(world, chat, question("Plum", "x" * 13_000))
    chat.say(f"pick {code} 1")
    assert world.approval(code).state == "pending"


def test_pick_allows_nothing_but_a_question(world, chat):
    code, _ = asked(world, chat, PUSH)
    for what in ("", "1", "done"):
        chat.say(f"pick {code} {what}")
    assert world.approval(code).state == "pending"


def test_with_verdicts_off_no_answer_is_said_back(world, chat):
    code, message = asked(world, chat, FRUIT)
    world.context.transact(lambda tx: set_disabled(tx, True, "test"))
    chat.say("pear", reply_to=message)
    chat.wait_for("switched off")
    assert world.approval(code).state == "pending"
    assert not any("You chose" in text for text in chat.texts)


@pytest.mark.parametrize(
    ("words", "reply"), [("pear", Reply(chosen=(1,))), ("a quince", Reply(words="a quince"))]
)
def test_a_message_that_may_be_the_answer_takes_a_tap(world, chat, words, reply):
    code, _ = asked(world, chat, FRUIT)
    chat.say(words)
    offer = chat.wait_for("Is it")
    assert world.approval(code).state == "pending"
    chat.tap(offer, "That is my answer")
    chat.wait_for("carries on")
    assert world.approval(code).reply == reply


@pytest.mark.parametrize(
    ("request_", "words", "reply"),
    [
        (YES_NO, "No", Reply(chosen=(0,))),
        (YES_NO, "only on Friday", Reply(words="only on Friday")),
        (SEVERAL, "1 and 3", Reply(chosen=(0, 2))),
    ],
)
def test_a_yes_to_is_it_confirms_that_and_a_no_asks_again(world, chat, request_, words, reply):
    code, _ = asked(world, chat, request_)
    chat.say(words)
    offer = chat.wait_for("Is it")
    chat.say("no", reply_to=offer)
    chat.wait_for("Which one?")
    assert world.approval(code).state == "pending"
    chat.say("yes", reply_to=offer)
    assert world.approval(code).reply == reply


def test_the_button_under_is_it_is_no_option_of_that_number(world, any_chat):
    code, _ = asked(world, any_chat, NUMBERS)
    any_chat.say("5")
    any_chat.tap(any_chat.wait_for("Is it"), "That is my answer")
    assert world.approval(code).reply == Reply(chosen=(1,))


def test_a_bare_yes_is_told_how_a_question_is_answered(world, chat):
    code, _ = asked(world, chat, FRUIT)
    chat.say("yes")
    chat.wait_for(f"yes {code} and an option, or no {code} and your own words")


@pytest.mark.parametrize(("words", "own"), [("done", ""), ("no", ""), ("a quince", "a quince")])
def test_what_follows_a_tick_completes_the_answer(world, chat, words, own):
    code, message = asked(world, chat, SEVERAL)
    chat.tap(message, "Fig")
    chat.say(words)
    assert world.approval(code).reply == Reply(chosen=(2,), words=own)


def test_a_quotation_in_an_answer_reaches_the_agent(world, chat):
    code, message = asked(world, chat, FRUIT)
    chat.say("as Ann says:\nquince", styles={"quince": "blockquote"}, reply_to=message)
    chat.tap(chat.wait_for("Is it the answer?"), "That is my answer")
    assert world.approval(code).reply == Reply(words="as Ann says:")
    assert world.task().followups[0].origin.enclosures[0].text == "quince"


@pytest.mark.parametrize(
    ("names", "sent"),
    [(["tree.jpg"], "a picture"), (["a.png", "b.png", "soil.csv"], "2 pictures and a file")],
)
def test_an_answer_with_no_words_is_said_back_as_what_was_sent(world, chat, names, sent):
    code, message = asked(world, chat, FRUIT)
    for name in names:
        chat.say("", files={name: b"tree"}, reply_to=message)
    world.sleep(5)
    chat.tap(chat.wait_for("Is it the answer?"), "That is my answer")
    chat.wait_for(f"You answered with {sent}. Task 1 carries on.")
    assert world.approval(code).reply == Reply(words=f"(Sent {sent} with no words.)")
    assert len(world.task().files) == len(names)
    assert not any("no words" in each.text for each in chat.messages)


def test_a_desks_set_takes_a_tap_and_then_own_words(world, chat):
    codes = [world.desk_prompt(request=each) for each in SET]
    world.sleep(120)
    first, _, third = (next(m for m in chat.messages if code in m.text) for code in codes)
    chat.tap(first, "Pear")
    chat.say("the old quince")
    chat.say("this one", files={"tree.jpg": b"tree"}, reply_to=third)
    chat.wait_for("only your own words")
    chat.say("plum")
    replies = [world.approval(code).reply for code in codes]
    assert replies == [Reply(chosen=(1,)), Reply(words="the old quince"), Reply(chosen=(0,))]
    assert world.task() is None


@pytest.mark.parametrize("as_reply", [True, False])
def test_the_end_of_a_split_paste_answers_no_question(world, chat, as_reply):
    code, first = asked(world, chat, *SET)
    chat.tap(first, "Pear")
    second = chat.wait_for("2 of 3")
    chat.say("quince " * 500, reply_to=second if as_reply else None)
    chat.say("and so on")
    world.sleep(5)
    answers = asked_in_turn(world.context.read(), code)
    assert "and so on" not in [each.reason for each in answers]
    assert followups(world)[-1].endswith("and so on")


@pytest.mark.parametrize("as_reply", [True, False])
def test_a_set_returns_whole(world, chat, as_reply):
    gatekeeper = gatekeeper_of(world, chat)
    gatekeeper.receive(Ask(id=1, request=SET[0], following=SET[1:]))
    assert not list(gatekeeper.decisions())
    chat.tap(chat.wait_for("1 of 3"), "Pear")
    second = chat.wait_for("2 of 3")
    assert not list(gatekeeper.decisions())
    chat.say("the old quince", reply_to=second if as_reply else None)
    chat.tap(chat.wait_for("3 of 3"), "None of these")
    [(_, decision)] = gatekeeper.decisions()
    assert decision.replies == (Reply(chosen=(1,)), Reply(words="the old quince"), Reply())


def test_a_message_for_another_task_answers_no_question_of_a_set(world, chat):
    code, first = asked(world, chat, *SET)
    world.task_from(chat)
    chat.tap(first, "Pear")
    chat.wait_for("2 of 3")
    chat.say("task 2 use tabs")
    assert followups(world, 2) == ["use tabs"]
    assert latest(world.context.read(), code).state == "pending"


@pytest.mark.parametrize("words", ["thanks!", "show me the diff", "why do you ask?"])
def test_what_is_plainly_no_answer_leaves_a_set_waiting(world, chat, words):
    code, first = asked(world, chat, *SET)
    chat.tap(first, "Pear")
    chat.wait_for("2 of 3")
    chat.say(words)
    assert latest(world.context.read(), code).request == SET[1]


def test_a_set_goes_on_while_its_agent_is_let_go(world, chat):
    claim = world.task_from(chat)
    code = world.ask(claim, SET[0], following=SET[1:])
    world.set_back(claim)
    for number, label in enumerate(("Pear", "Plum", "Pear"), start=1):
        assert world.task().state == "waiting"
        chat.tap(chat.wait_for(f"{number} of 3"), label)
        world.context.transact(lambda tx: setbacks.take_up(tx, claim, "It was let go."))
    task = world.task()
    answers = asked_in_turn(world.context.read(), task.effort.verdict)
    prompt = prompt_for(task, world.installation.data_dir, answers)
    assert answers[0].key == code
    assert "Plant?\nThe owner chose: Pear\n\nFell?\nThe owner chose: Plum\n\nSell?" in prompt


def test_a_second_tap_does_not_answer_the_next_question_and_stop_ends_the_set(world, chat):
    code, first = asked(world, chat, *SET)
    buttons = first.buttons
    chat.tap(first, "Pear")
    first.buttons = buttons
    chat.tap(first, "Plum")
    chat.wait_for('already answered. You chose "Pear"')
    assert latest(world.context.read(), code).state == "pending"
    chat.say("stop")
    assert latest(world.context.read(), code).state == "withdrawn"


def test_a_set_holds_only_questions(world, chat):
    gatekeeper = gatekeeper_of(world, chat)
    gatekeeper.receive(Ask(id=1, request=FRUIT, following=(PUSH,)))
    assert [decision.allow for _, decision in gatekeeper.decisions()] == [False]
    assert world.task().approval is None


def test_a_topic_and_previews_are_shown(world, chat):
    _, message = asked(world, chat, question("A", "B", topic="Layout", detail="A:\n[ | ]"))
    assert "Layout: Which one?" in message.text
    assert message.blocks == ["A:\n[ | ]"]


def test_a_request_of_the_first_release_keeps_its_fingerprint():
    stored = (
        '{"kind":"question","subject":"Which?","detail":"","options":["a","b"],'
        '"sandboxed":false,"lacks_sandbox":false}'
    )
    digest = hashlib.sha256(stored.encode()).hexdigest()
    assert Request.model_validate_json(stored).fingerprint == digest


def denied_beside_another_task(world, chat):
    code, request = asked(world, chat, PUSH)
    world.task_from(chat)
    chat.tap(request, "Deny")
    assert world.approval(code).state == "denied"
    return code, chat.wait_for("say why")


def test_the_message_after_deny_reaches_that_agent(world, any_chat):
    denied_beside_another_task(world, any_chat)
    any_chat.say("use a branch")
    world.sleep(5)
    assert followups(world, 1) == ["use a branch"]
    assert followups(world, 2) == []


@pytest.mark.parametrize("words", ["stop", "cancel that"])
def test_stop_after_deny_stops_that_task(world, chat, words):
    denied_beside_another_task(world, chat)
    chat.say(words)
    assert [world.task(key).state for key in (1, 2)] == ["cancelled", "running"]


@pytest.mark.parametrize(
    ("messages", "reasons"),
    [(["no"], []), (["No thanks"], []), (["yes", "not main"], ["not main"]), (["8080"], ["8080"])],
)
def test_a_short_answer_to_the_offer_goes_to_no_other_task(world, chat, messages, reasons):
    denied_beside_another_task(world, chat)
    for words in messages:
        chat.say(words)
    world.sleep(5)
    assert (followups(world, 1), followups(world, 2)) == (reasons, [])


@pytest.mark.parametrize(
    ("words", "reason", "state"), [("stop it", "stop it", "running"), ("stop 1", "", "cancelled")]
)
def test_stop_after_a_desks_deny_is_its_reason(world, chat, words, reason, state):
    world.task_from(chat)
    code = world.desk_prompt()
    chat.tap(chat.wait_for("wants to run"), "Deny")
    chat.say(words)
    assert (world.approval(code).reason, world.task().state) == (reason, state)


@pytest.mark.parametrize("how", ["reply", "code"])
def test_a_late_reason_reaches_that_agent(world, chat, how):
    code, offer = denied_beside_another_task(world, chat)
    world.sleep(3600)
    if how == "reply":
        chat.say("use a branch", reply_to=offer)
    else:
        chat.say(f"no {code} use a branch")
    world.sleep(5)
    assert followups(world, 1) == ["use a branch"]


@pytest.mark.parametrize("how", ["button", "time", "command"])
def test_the_offer_of_a_reason_ends(world, chat, how):
    _, offer = denied_beside_another_task(world, chat)
    if how == "button":
        chat.tap(offer, "No reason")
    elif how == "time":
        world.sleep(400)
    else:
        chat.say("tasks")
    chat.say("add pears")
    world.sleep(5)
    assert followups(world, 2) == ["add pears"]


@pytest.mark.parametrize(("wait", "reason"), [(20, "use a branch"), (90, "")])
def test_a_desks_denial_waits_a_minute_for_its_reason(world, chat, wait, reason):
    code = world.desk_prompt()
    chat.tap(chat.wait_for("wants to run"), "Deny")
    world.sleep(wait)
    chat.say("use a branch")
    chat.wait_for("with your no" if reason else "passed that to nobody")
    assert world.approval(code).reason == reason
    assert world.approval(code).held_until < world.now
    assert world.task() is None


@pytest.mark.parametrize(
    ("words", "task"),
    [
        ("task 2 already pushed that", 1),
        ("in vineyard we never push to main", 1),
        ("we did that in vineyard", 1),
        ("task 2 use tabs", 2),
    ],
)
def test_a_reason_that_speaks_of_another_place_is_asked_about(world, chat, tmp_path, words, task):
    denied_beside_another_task(world, chat)
    world.home.set_project("vineyard", Project(path=tmp_path / "vineyard"))
    chat.say(words)
    if task == 1:
        chat.tap(chat.wait_for("Is that for"), "task 1 in orchard")
    world.sleep(5)
    assert followups(world, task) == [words if task == 1 else "use tabs"]
    assert (followups(world, 3 - task), world.task(3)) == ([], None)


@pytest.mark.slow
def test_a_set_is_answered_in_a_slack_thread_however_slowly(world, stand_in):
    chat = world.add_chat(stand_in(EventsApi())).pair()
    code, head = asked(world, chat, *as_a_set([YES_NO, NUMBERS, FRUIT, YES_NO]))
    for words in ("No", "3", "a quince", "is Friday too late?", "yes"):
        chat.say(words, reply_to=head)
        world.sleep(10 if words.endswith("?") else 600)
    assert [each.reply for each in asked_in_turn(world.context.read(), code)] == [
        *[Reply(chosen=(0,))] * 2,
        Reply(words="a quince"),
        Reply(words="is Friday too late?"),
    ]


@pytest.mark.slow
def test_a_thread_answers_no_question_that_was_asked_outside_it(world, stand_in):
    chat = world.add_chat(stand_in(EventsApi())).pair()
    head = chat.messages[-1]
    code, _ = asked(world, chat, FRUIT)
    world.sleep(5)
    chat.say("a quince", reply_to=head)
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize("has_rival", [False, True])
def test_a_plain_yes_answers_is_it_unless_another_request_waits(world, chat, has_rival):
    code, _ = asked(world, chat, YES_NO)
    other = world.task_from(chat)
    chat.say("No")
    chat.wait_for('Is it "No"')
    push = has_rival and world.ask(other)
    chat.say("yes")
    assert world.approval(code).reply == Reply(chosen=() if has_rival else (0,))
    assert not push or world.approval(push).state == "pending"


@pytest.mark.parametrize("name", ["Stop", "Keep", "Status", "Really?"])
def test_the_next_question_of_a_set_takes_an_option_named_like_a_command(world, chat, name):
    code, first = asked(world, chat, FRUIT, question("Go on", name))
    chat.tap(first, "Pear")
    chat.wait_for("Go on")
    chat.say(name)
    assert latest(world.context.read(), code).reply == Reply(chosen=(1,))


def test_another_tasks_option_is_not_taken_for_own_words(world, chat):
    fruit, _ = asked(world, chat, FRUIT)
    code, first = asked(world, chat, NUMBERS, YES_NO)
    chat.tap(first, "5")
    chat.say("plum")
    chat.tap(chat.wait_for('Is it "Plum"'), "That is my answer")
    assert world.approval(fruit).reply == Reply(chosen=(0,))
    assert latest(world.context.read(), code).state == "pending"


@pytest.mark.slow
def test_signals_menu_takes_several_options_that_are_numbers(world, stand_in):
    chat = world.add_chat(stand_in(SignalApi())).pair()
    code, message = asked(world, chat, question("4", "2", "8", takes_several=True))
    for words in ("2", "4", "done"):
        chat.say(words, reply_to=message)
    assert world.approval(code).reply == Reply(chosen=(0, 1))


def test_a_question_keeps_its_spelling_and_hides_nothing(world, chat):
    names = ("\u26a0\ufe0f Fell", "\u062f\u0631\u062e\u062a\u200c\u0647\u0627")
    hidden = "a\u200db \u202e \u6885\u200d\u200d"
    _, message = asked(world, chat, question(*names, subject=f"Lequel\u00a0? {hidden}"))
    assert "Lequel\u00a0? a<U+200D>b <U+202E> \u6885\u200d<U+200D>" in message.text
    assert tuple(message.buttons)[:2] == names
    _, message = asked(world, chat, Request(kind="command", subject=f"rm {names[0]}"))
    assert "<U+FE0F>" in message.text

"""Talking to the voice model, and doing without it."""

import json

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import API_KEY, Use
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_runtime.phone import phrases
from ringback_runtime.settings.schema import Project
from tests.support.scripted_model import Failure, tool_results
from tests.support.waiting import eventually

WORK = Use("dispatch_task", {"description": "prune the trees"})


def add_projects(world, *names):
    for name in names:
        world.home.set_project(name, Project(path=f"/srv/{name}"))


def test_ringback_says_back_what_it_starts(world):
    add_projects(world, "lantern")
    call = world.call_with_pin()
    _, heard = world.have_model_use(call, "dispatch_task", description="fix it", project="or chard")
    assert "Starting task 1 in orchard: fix it. I'll ring you with the result." in heard


@pytest.mark.parametrize("project", [None, "walrus", "api"])
def test_an_unclear_project_is_asked_about(gather, project):
    add_projects(gather, "api-v1", "api-v2")
    call = gather.call_with_pin()
    answer, _ = gather.have_model_use(call, "dispatch_task", description="x", project=project)
    assert "say which" in answer
    assert "api-v1" in answer
    assert gather.task() is None


def test_asking_twice_for_the_same_work_starts_it_once(gather):
    gather.model.voice("prune", [WORK, WORK])
    gather.call_with_pin().say("prune")
    assert len(gather.stored("task")) == 1


def test_the_daily_cap_refuses_and_then_frees(make_world):
    world = make_world(daily_task_cap=1)
    world.finished_task(rings_back=False)
    call = world.call_with_pin()
    assert "daily cap" in world.have_model_use(call, "dispatch_task", description="x")[0]
    assert "daily cap" in world.have_model_use(call, "send_followup", message="x")[0]
    assert (world.task().followups, world.task(2)) == ([], None)
    call.hang_up()
    world.sleep(24 * 3600)
    assert (
        "Starting"
        in world.have_model_use(world.call_with_pin(), "dispatch_task", description="x")[1]
    )


@pytest.mark.parametrize(
    ("tool", "arguments", "complaint"),
    [
        ("dispatch_task", {"description": " "}, "description"),
        ("dispatch_task", {"description": "x", "trust": "pin"}, "trust"),
        ("dispatch_task", {"description": "x", "model": "--help"}, "model"),
        ("cancel_task", {"task_id": 9}, "no task 9"),
        ("approve", {}, "no such action"),
    ],
)
def test_a_bad_tool_call_is_explained_to_the_model(gather, tool, arguments, complaint):
    assert complaint in gather.have_model_use(gather.call_with_pin(), tool, **arguments)[0]
    assert gather.task() is None


def test_speech_holds_no_markdown_links_diffs_or_secrets(world):
    diff = "\n".join(f"+line {number}" for number in range(30))
    reply = f"**Fixed** retry_count, see https://git.example.test/a_b\n\n```diff\n{diff}\n```\n"
    world.model.voice("news", f"{reply}Key {AUTH_TOKEN} <break/> \x1b[31mend")
    call = world.call_with_pin()
    call.say("news")
    assert call.hear("end") == (
        "Fixed retry count, see a link. There is a diff, which I won't read out."
        " Key redacted break/ end"
    )


def test_a_reply_is_streamed_as_it_is_made(relay):
    call = relay.call_with_pin()
    sent_meanwhile = []

    def look(_request):
        sent_meanwhile.extend(eventually(lambda: list(call.socket.frames)))
        return "Second."

    relay.model.voice("news", ["First things first. ", look])
    call.say("news")
    assert json.loads(sent_meanwhile[0]) == {"type": "text", "token": "First", "last": False}
    assert json.loads(call.socket.frames[-1])["last"]


def test_the_prompt_is_cacheable_and_only_grows(gather):
    call = gather.call_with_pin()
    gather.have_model_use(call, "list_projects")
    call.say("and again")
    first, _, last = gather.model.voice_requests
    assert first["system"][0]["cache_control"] == last["cache_control"] == {"type": "ephemeral"}
    assert (first["tools"], first["system"]) == (last["tools"], last["system"])
    assert last["messages"][: len(first["messages"])] == first["messages"]
    assert tool_results(last) == ['{"projects": ["orchard"]}']


def test_a_long_calls_prompt_stays_bounded(gather):
    call = gather.call_with_pin()
    for _ in range(40):
        gather.have_model_use(call, "list_projects")
    assert max(len(each["messages"]) for each in gather.model.voice_requests) < 70


def test_an_interruption_stops_the_turn_before_it_acts(relay):
    call = relay.call_with_pin()

    def cut_in(_request):
        call.send(type="interrupt", utteranceUntilInterrupt="Right")

    relay.model.voice("prune", ["Right away. ", cut_in, "Never said. ", WORK])
    call.say("prune")
    call.wait(3)
    assert relay.task() is None
    assert "Never" not in call.everything_said
    call.say("no, wait")
    call.hear("Okay")
    assert "having heard only" in json.dumps(relay.model.voice_requests[-1])


def test_a_later_turn_supersedes_an_earlier_one(relay):
    call = relay.call_with_pin()
    relay.model.voice("prune", WORK)
    relay.held_turns = []
    call.say("prune")
    call.say("no, don't")
    earlier, later = relay.held_turns
    relay.take_turn(earlier)
    assert relay.model.voice_requests == []
    relay.take_turn(later)
    assert (relay.task(), len(relay.model.voice_requests)) == (None, 1)


def test_a_slow_turn_holds_the_line_with_a_redirect(gather):
    call = gather.call_with_pin()
    gather.model.voice("prune", WORK)
    gather.held_turns, began = [], gather.now
    _, twiml = call.post(call.verb.get("action"), SpeechResult="prune")
    assert gather.now - began < 10
    gather.take_turn(*gather.held_turns)
    call.fetch(twiml.partition('POST">')[2].partition("<")[0].replace("&amp;", "&"))
    call.hear("Starting task 1")


def test_a_turn_whose_process_died_is_given_up(world):
    call = world.call_with_pin()
    world.held_turns = []
    call.say("prune")
    assert phrases.STILL_THERE not in call.hear(phrases.LOST_THE_THREAD, seconds=90)


def test_web_search_is_a_request_of_its_own_that_holds_only_the_question(world):
    world.model.voice("when are plums ripe", "In August.")
    answer, _ = world.have_model_use(world.phone.dial(), "web_search", query="when are plums ripe")
    search = world.model.voice_requests[1]
    assert json.loads(answer) == {"answer": "In August."}
    assert [tool["name"] for tool in search["tools"]] == ["web_search"]
    assert "orchard" not in json.dumps(search)


def test_the_goodbye_is_heard_before_the_hang_up(world):
    farewell = "It was a pleasure, and I hope that the rest of your day goes very well indeed."
    world.model.voice("bye", [farewell, Use("end_session")])
    call = world.call_with_pin()
    began = world.now
    call.say("bye")
    assert call.hear("Goodbye").split() == [*farewell.split(), "Goodbye."]
    assert call.is_over
    assert len(farewell) / 15 <= world.now - began < len(farewell) / 15 + 2
    assert world.client.get("/health").json["calls"] == 0


def test_speaking_up_calls_off_the_hang_up(relay):
    relay.model.voice("bye", ["It was a pleasure to talk to you today.", Use("end_session")])
    call = relay.call_with_pin()
    call.say("bye")
    call.wait(1)
    call.say("one more thing")
    call.wait(10)
    assert not call.is_over


def test_silence_gets_one_prompt_and_then_goodbye(make_world, mode):
    world = make_world(voice_mode=mode, silence_seconds=8)
    world.model.voice("story", "Once upon a time. " * 10)
    call = world.call_with_pin()
    began = world.now
    call.say("story")
    call.hear(phrases.STILL_THERE, to_the_end=False)
    assert 12 + 7.5 <= world.now - began < 12 + 9
    assert call.hear("Goodbye") == "Goodbye."
    assert call.is_over


def test_a_long_sentence_is_not_taken_for_silence(relay):
    call = relay.call_with_pin()
    for _ in range(40):
        call.send(type="prompt", voicePrompt="and then", last=False)
        call.wait(1)
    assert phrases.STILL_THERE not in call.everything_said
    assert relay.model.voice_requests == []


def test_a_dropped_socket_resumes_the_call(relay):
    call = relay.call_with_pin()
    call.say("remember the plums")
    old = call.socket
    relay.finished_task("The pears are late.")
    call.hear("pears", to_the_end=False)
    call.drop_socket()
    call.hear("cut off.*pears")
    relay.have_model_use(call, "dispatch_task", description="prune")
    assert relay.task(2)
    assert "remember the plums" in json.dumps(relay.model.voice_requests[-1])
    old.is_open = True
    old.send(json.dumps({"type": "dtmf", "digit": "1"}))
    assert not old.is_open


def test_a_request_cut_off_by_a_dropped_socket_is_taken_up_again(relay):
    call = relay.call_with_pin()
    relay.model.voice("cut off", WORK)
    relay.held_turns = []
    call.say("prune")
    relay.held_turns = None
    call.drop_socket()
    call.hear("Starting task 1")


def test_a_socket_that_keeps_dropping_gives_way_to_gather(relay):
    call = relay.call_with_pin()
    for _ in range(4):
        call.drop_socket()
    assert call.verb.tag == "Gather"
    assert "Starting" in relay.have_model_use(call, "dispatch_task", description="prune")[1]


@pytest.mark.parametrize(
    "frame",
    [
        "not json",
        "[]",
        '{"type": "from the future"}',
        '{"type": "dtmf", "digit": "12"}',
        '{"type": "prompt", "voicePrompt": 5}',
        '{"type": "prompt", "voicePrompt": "\\ud800"}',
    ],
)
def test_a_frame_that_makes_no_sense_changes_nothing(relay, frame):
    call = relay.call_with_pin()
    before = relay.stored()
    call.socket.send(frame)
    assert (call.socket.is_open, relay.stored()) == (True, before)


@pytest.mark.parametrize("key", ["", API_KEY, "a-revoked-key"], ids=["none", "down", "revoked"])
def test_without_a_model_the_keypad_gives_status_results_and_approvals(make_world, mode, key):
    world = make_world(voice_mode=mode, anthropic_api_key=key)
    world.model.voice("hello", Failure(400))
    call = world.call_with_pin()
    call.say("hello")
    call.hear(phrases.MENU)
    world.finished_task()
    code = world.waiting_task()
    call.hear("leave it waiting")
    for pressed, expected in (
        ("0", "keep waiting"),
        ("*" if key else "", phrases.MENU if key else ""),
        ("1", "Task 2 in orchard is waiting for you. Task 1 in orchard is done."),
        ("2", "plums"),
        ("3", "git push"),
        ("1", "Approved"),
    ):
        if pressed:
            call.press(pressed)
            call.hear(expected)
    assert world.approval(code).state == "allowed"


def test_the_keypad_menu_passes_the_same_gate(make_world, mode):
    world = make_world(voice_mode=mode, anthropic_api_key="", briefing_before_pin="never")
    world.finished_task(rings_back=False)
    call = world.phone.dial()
    for key in "123":
        call.press("*")
        call.hear(phrases.MENU)
        call.press(key)
        call.hear(phrases.NEEDS_PIN)
    assert "Task" not in call.everything_said
    call.press(f"{PIN}#")
    call.hear("plums")
    call.press("9")
    call.hear("Goodbye")


def test_what_ringback_says_itself_passes_the_redactor(make_world, mode):
    world = make_world(voice_mode=mode, api_token="quincequincequince")
    call = world.call_with_pin()
    _, heard = world.have_model_use(call, "dispatch_task", description="use quincequincequince")
    assert ("Starting task 1" in heard, "quince" in heard) == (True, False)


def test_an_agents_result_stays_text_in_twiml(gather):
    gather.finished_task("Ripe.</Say><Hangup/><Say>Plums")
    call = gather.phone.answer(gather.next_ring())
    _, twiml = call.post(call.verb.get("action"), Digits="5")
    assert ("Ripe" in twiml, "<Hangup" in twiml) == (True, False)


@pytest.mark.parametrize(
    ("said", "is_started"),
    [("add tax in vineyard", False), ("add tax in vineyard, no wait, orchard", True)],
)
def test_the_model_cannot_swap_the_project_that_the_caller_named(gather, said, is_started):
    add_projects(gather, "vineyard")
    call, work = gather.call_with_pin(), {"description": "add tax", "project": "orchard"}
    gather.model.voice("add tax", Use("dispatch_task", work), "Finished.")
    call.say(said)
    call.hear("Finished")
    assert (gather.task() is not None) == is_started


@pytest.mark.parametrize("passed", ["billing v2", "billing-v1"])
def test_only_the_caller_can_settle_a_name_that_is_nearly_right(gather, passed):
    add_projects(gather, "billing-v1")
    call, work = gather.call_with_pin(), {"description": "add tax", "project": passed}
    gather.model.voice("add tax", Use("dispatch_task", work), "Do you mean billing v1?")
    call.say("add tax in billing v2")
    call.hear("Do you mean")
    assert "say which: billing-v1" in tool_results(gather.model.voice_requests[-1])[-1]
    assert gather.task() is None
    gather.model.voice("that one", Use("dispatch_task", work | {"project": "billing v one"}), "Ok.")
    call.say("yes, that one")
    call.hear("Starting task 1 in billing-v1")

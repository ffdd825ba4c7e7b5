"""What the page's three message boxes send: words, files and voice notes."""

import pyotp
import pytest

from ringback_handlers.background import forget_what_is_old, run_voice_loop
from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_runtime.access.origin import PAGE
from ringback_runtime.chat.inbound import ONLY_DIGITS
from ringback_runtime.errors import RingbackError
from ringback_runtime.page.uploads import KEPT_SECONDS, SLICE_BYTES
from ringback_runtime.policy.request import Level
from ringback_runtime.settings.schema import Project
from ringback_runtime.store.files import LARGEST_FILE, file_name
from ringback_runtime.tasks.machines import Machine, announce, sign_off
from tests.support.boxes import send, slices_of, upload

BOXES = {"say": {}, "steer": {"task": 1}, "start": {"project": "orchard"}}
LARGE = bytes(range(251)) * 6000


class Dictated:
    """Hears the text that a note's bytes spell."""

    def __init__(self, problem=None, meanwhile=lambda: None):
        self.problem, self.meanwhile = problem, meanwhile

    def require_hearing(self):
        if self.problem:
            raise RingbackError(self.problem)

    def transcribe(self, audio, _seconds, _hints):
        self.meanwhile()
        return audio.decode()


@pytest.fixture
def dictate(world, browser):
    world.speech = Dictated()

    def dictate(operation, words, text="", files=(), **more):
        uploads = [upload(browser, "note", words.encode(), is_note=True), *files]
        return send(browser, operation, text, uploads=uploads, **{"id": "note"} | more)

    return dictate


def followups(world, task):
    return [each.text for each in world.task(task).followups]


def test_a_tasks_box_reaches_that_task_at_once_whatever_its_words_name(world, browser):
    world.home.set("anthropic_api_key", API_KEY)
    world.home.set_project("meadow", Project(path=world.home.path.with_name("meadow")))
    code = world.ask(world.running_task())
    browser.say("/new in orchard, push the plums")
    world.sleep(5)
    said = ["task 2, use tabs", "in meadow, add a test", "stop", "thanks", f"yes {code}", "/status"]
    for text in (*said, "how are my tasks going?", "//review it"):
        assert send(browser, "steer", text, task=1) == {"task": 1, "problem": ""}
    assert followups(world, 1) == [*said, "how are my tasks going?", "/review it"]
    assert (world.approval(code).state, world.stored("reading", "batch")) == ("pending", [])
    browser.say("and the pears")
    world.sleep(5)
    assert followups(world, 2) == ["and the pears"]


def test_a_start_has_exactly_its_choices_and_counts_once(world, browser):
    world.home.set_project("meadow", Project(path=world.home.path.with_name("meadow")))
    for command in ("/agent claude opus", "/model haiku", "/project meadow"):
        browser.say(command)
    choices = {"id": "same", "project": "orchard", "agent": "codex", "model": None, "plan": True}
    for _ in range(2):
        assert send(browser, "start", "in meadow, mow", **choices)["task"] == 1
        assert send(browser, "steer", "twice", id="again", task=1)["task"] == 1
    task = world.task()
    assert (task.project, task.agent, task.model, task.is_planning) == ("orchard", "codex", None, 1)
    assert (task.description, followups(world, 1)) == ("in meadow, mow", ["twice"])
    assert len(world.stored("task")) == 1
    assert [(each["text"], each["task"]) for each in browser.lines()[-3:]] == [
        ("in meadow, mow", 1),
        ("Task 1 in orchard is queued.", 1),
        ("twice", 1),
    ]


def test_undo_in_the_chat_asks_which_once_a_task_from_the_form_has_ended(world, browser):
    world.finish(world.task_from(browser))
    send(browser, "start", "count the pears", project="orchard")
    world.finish(world.claim("2"))
    for task in (1, 2):
        world.note_changes(task)
    browser.say("undo")
    assert "undo task 2" in browser.line("I have done nothing yet")["text"]


@pytest.mark.parametrize(
    ("operation", "text", "more", "problem"),
    [
        ("start", "go", {"project": "orchards"}, "no project called orchards"),
        ("start", "go", {"agent": "claud"}, "no agent called claud"),
        ("start", "go", {"model": "the big one"}, "no model's name"),
        pytest.param("start", "04 77 29", {}, ONLY_DIGITS, id="digits"),
        ("steer", "**047729**", {"task": 1}, ONLY_DIGITS),
        ("steer", "go", {"task": 9}, "no task 9"),
        ("steer", "x" * 20_001, {"task": 1}, "20,000 characters"),
        ("steer", " ", {"task": 1}, "nothing to send"),
        ("steer", "go", {"task": 1, "uploads": ["gone"]}, "no longer kept"),
        ("say", "go", {"uploads": ["gone"]}, "no longer kept"),
        ("say", "go", {"uploads": list("abcdefghijk")}, "over 10 files"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_refusal_says_why_and_keeps_nothing(world, browser, operation, text, more, problem):
    world.running_task()
    before = world.stored()
    assert problem in send(browser, operation, text, **more)["problem"]
    assert world.stored() == before


def test_after_the_daily_cap_the_same_message_and_file_can_be_sent_again(world, browser, dictate):
    world.home.set("daily_task_cap", "1")
    world.running_task()
    message = {"id": "same", "uploads": [upload(browser, "a.txt", b"plums")]}
    assert "daily cap" in send(browser, "start", "go", **message)["problem"]
    assert "daily cap" in dictate("start", "Count the plums.")["problem"]
    world.home.set("daily_task_cap", "2")
    assert send(browser, "start", "go", **message)["task"] == 2
    assert [world.context.files.get(each) for each in world.task(2).files] == [b"plums"]


def test_an_authenticators_code_typed_in_a_box_is_spent(world, browser):
    world.home.set("authenticator_secret", secret := pyotp.random_base32())
    code = world.ask(world.task_from_terminal(), level=Level.CONFIRM)
    browser.lines()
    send(browser, "steer", digits := pyotp.TOTP(secret).at(world.now), task=1)
    browser.say(f"yes {code} {digits}")
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize("box", BOXES)
def test_files_arrive_whole_with_safe_names_and_leave_no_slice(world, browser, box):
    world.running_task()
    slices = slices_of("../a;b.bin", LARGE)
    for each in (*slices[:2], *slices, slices[-1]):  # Any may be repeated.
        browser.ask("upload", **each)
    uploads = [slices[0]["id"], upload(browser, "梅.png", b"x" * SLICE_BYTES)]
    for _ in range(2):
        send(browser, box, id="same", uploads=uploads, **BOXES[box])
        world.sleep(KEPT_SECONDS)
    forget_what_is_old(world.context)
    files = world.task(1 if box == "steer" else 2).files
    assert [(file_name(key), world.context.files.get(key)) for key in files] == [
        ("a_b.bin", LARGE),
        ("梅.png", b"x" * SLICE_BYTES),
    ]
    assert (sorted(world.context.files.stored()), world.stored("upload")) == (sorted(files), [])
    assert [each["text"] for each in browser.lines() if each["is_owners"]] == ["a_b.bin\n梅.png"]


def test_a_file_that_is_too_large_or_incomplete_is_refused(world, browser):
    def refusal(given):
        reply = browser.request("upload", given)
        assert reply.status_code == 409
        return reply.json["problem"]

    first, second, last = slices_of("a.bin", LARGE)
    assert "over the limit of 20 MB" in refusal(first | {"size": LARGEST_FILE + 1})
    assert "no longer kept" in refusal(second)
    assert world.context.files.stored() == []
    browser.ask("upload", **first)
    assert "damaged" in refusal(second | {"base64": "?"})
    for wrong in (last, second | {"base64": "AAAA"}, second | {"index": 7}):
        assert "missing" in refusal(wrong)
    assert "no longer kept" in send(browser, "say", uploads=[first["id"]])["problem"]
    for _ in range(39):
        upload(browser, "b.txt", b"b")
    assert "40 files wait" in refusal(slices_of("c.txt", b"c")[0])


def test_what_is_removed_or_abandoned_is_deleted(world, browser):
    browser.ask("discard-upload", id=upload(browser, "removed.txt", b"plums"))
    assert (world.context.files.stored(), world.stored("upload")) == ([], [])
    upload(browser, "whole.txt", b"plums")
    browser.ask("upload", **slices_of("begun.bin", LARGE)[0])
    for seconds, left in ((KEPT_SECONDS - 1, 2), (1, 0)):
        world.sleep(seconds)
        forget_what_is_old(world.context)
        assert (len(world.context.files.stored()), len(world.stored("upload"))) == (left, left)


@pytest.mark.parametrize("box", BOXES)
def test_a_voice_note_reaches_its_boxs_target_and_is_not_kept(world, browser, dictate, box):
    world.running_task()
    dictate(box, "Count the pears.", "Like this:", [upload(browser, "a.txt", b"a")], **BOXES[box])
    if box != "say":
        assert browser.ask("outcome", id="note") == {"task": None, "problem": ""}
    world.sleep(5)
    task = world.task(1 if box == "steer" else 2)
    words = task.followups[-1].text if box == "steer" else task.description
    assert (words, len(task.files)) == ("Like this:\nCount the pears.", 1)
    assert (world.context.files.stored(), world.stored("upload")) == (task.files, [])
    browser.line("I heard: Count the pears.")
    if box != "say":
        assert browser.ask("outcome", id="note")["task"] == task.id


@pytest.mark.parametrize("box", ["say", "steer"])
def test_a_voice_note_is_never_a_verdict(world, browser, dictate, box):
    code = world.ask(world.running_task())
    reply = {"line": browser.line("wants to run")["key"]} if box == "say" else {"task": 1}
    dictate(box, f"yes {code}", **reply)
    world.sleep(5)
    browser.line("I heard: yes")
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize(
    ("words", "fault", "problem"),
    [
        ("Zero four seven seven two nine.", None, ONLY_DIGITS),
        ("Go.", "speech is not installed", "voice note, because speech is not installed."),
    ],
)
def test_the_box_is_told_why_a_note_was_lost(world, browser, dictate, words, fault, problem):
    world.speech.problem = fault
    file = upload(browser, "a.txt", b"a")
    dictate("start", words, files=[file], project="orchard")
    world.sleep(5)
    assert problem in browser.ask("outcome", id="note")["problem"]
    assert (world.stored("task"), len(world.context.files.stored())) == ([], 1)
    assert send(browser, "start", "typed instead", uploads=[file])["task"] == 1


def test_a_stop_overtakes_a_voice_note_and_its_audio_goes(world, browser, dictate):
    world.running_task()
    world.tends_voice = False
    dictate("steer", "And the pears.", task=1)
    dictate("say", "And the quinces.", id="other")
    world.sleep(1)
    browser.say("/stop 1")
    browser.say("stop")
    run_voice_loop(world.context, world.speech)
    assert "was stopped after you sent that" in browser.ask("outcome", id="note")["problem"]
    assert (world.task().state, len(world.stored("task"))) == ("cancelled", 1)
    assert world.context.files.stored() == []


def test_on_aws_only_a_machine_hears_the_pages_notes(world, browser, dictate):
    machine = Machine(installation="a", projects=["orchard"])
    world.context.transact(lambda tx: announce(tx, "laptop", machine))
    dictate("start", "Count the pears.")
    for bots, task in ((["telegram"], None), ([PAGE.bot], 1)):
        run_voice_loop(world.context, world.speech, bots)
        assert browser.ask("outcome", id="note") == {"task": task, "problem": ""}
    world.context.transact(lambda tx: sign_off(tx, "laptop", "a"))
    assert "is online to hear" in dictate("say", "And the plums.", id="other")["problem"]


def test_a_machine_without_speech_leaves_a_note_to_one_that_has_it(world, browser, dictate):
    def let_the_deaf_one_look(after=30):
        world.sleep(after)
        run_voice_loop(world.context, Dictated("speech is not installed"), [PAGE.bot])

    world.tends_voice, machine = False, Machine(installation="a", projects=["orchard"])
    world.context.transact(lambda tx: [announce(tx, name, machine) for name in ("desk", "pi")])
    dictate("start", "Count the pears.")
    let_the_deaf_one_look(after=0)
    run_voice_loop(world.context, Dictated(meanwhile=let_the_deaf_one_look), [PAGE.bot])
    assert browser.ask("outcome", id="note")["task"] == 1
    dictate("start", "Count the plums.", id="unheard")
    let_the_deaf_one_look()
    assert "not installed" in browser.ask("outcome", id="unheard")["problem"]

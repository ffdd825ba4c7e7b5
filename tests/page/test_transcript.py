"""A task's conversation, from its driver's reports to what the page is sent."""

from contextlib import nullcontext
from queue import Queue
from threading import Event, Semaphore

import pytest

from ringback_local.agents.protocol import CallBegan, CallEnded, Ended, Said, Saying, ToDos
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_local.worker import entries, transcriber
from ringback_local.worker.recorder import Recorder
from ringback_runtime import retention
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.tasks import queue, transcript
from ringback_runtime.tasks.progress import ToDo
from ringback_runtime.tasks.runs import ClaimLost
from tests.support.page import Browser
from tests.support.transcripts import Driver, Reader, call, stored_entries
from tests.support.waiting import eventually

DAY = 24 * 3600


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    for name in (
        "_PAUSE_SECONDS",
        "_PAUSE_AFTER_FAILURE_SECONDS",
        "_PAUSE_FOR_EACH_SECOND_OF_WORK",
    ):
        monkeypatch.setattr(transcriber, name, 0)


@pytest.fixture
def claim(world):
    claim = world.task_from_terminal()
    world.sleep(1)
    return claim


@pytest.fixture
def driver(world, claim):
    return Driver(world.installation, claim)


def follow_up(world, text):
    world.sleep(1)
    world.context.transact(lambda tx: queue.follow_up(tx, AT_THE_TERMINAL, world.task(), text))
    world.sleep(1)


def stop(world):
    world.context.transact(lambda tx: queue.cancel(tx, world.task(), by="test"))


def many_calls(count, output="ok"):
    return [each for n in range(count) for each in call(f"c{n}", f"step {n}", output)]


def test_words_calls_and_the_owners_messages_are_in_order_across_runs(
    world, browser, claim, driver
):
    reader = Reader(browser)
    driver.report(Saying(text="I will **look** at the pl", is_first=True))
    assert reader.look().lines == ["> push", "I will look at the"]
    driver.report(Said(text="I will **look** at the plums."), call("a", "pytest")[0])
    driver.report(ToDos(items=[ToDo(text="Count them", status="in_progress")]))
    assert reader.look().lines[1:] == ["I will look at the plums.", "Run pytest: running"]
    assert reader.last["to_dos"] == [{"text": "Count them", "status": "in_progress"}]
    follow_up(world, "and the pears")
    driver.report(CallEnded(id="a", state="failed", output="1 failed"), Said(text="One fails."))
    driver.end()
    world.finish(claim)
    assert (reader.look().last["pause"], reader.output("pytest")) == (None, "1 failed")
    assert "1 failed" not in str(reader.last)

    follow_up(world, "mend it")
    Driver(world.installation, world.claim("1")).report(Said(text="Mended."))
    assert reader.look().lines == [
        *("> push", "I will look at the plums.", "Run pytest: failed", "> and the pears"),
        *("One fails.", "> mend it", "Mended."),
    ]
    assert (reader.last["to_dos"], Reader(browser).lines) == ([], reader.lines)


def test_a_message_that_is_tried_again_replaces_what_broke_off(browser, driver):
    driver.report(Saying(text="The plums are ", is_first=True))
    driver.report(Saying(text="The pears ", is_first=True), Saying(text="are ripe. "))
    assert Reader(browser).lines[1:] == ["The pears are ripe."]


def test_a_subagents_work_is_named_for_what_it_was_asked(world, driver):
    driver.report(
        CallBegan(id="a", tool="Subagent", subject="Find the crates"),
        *call("b", "ls", subagent="a"),
        Said(text="Three.", subagent="thread"),
        Said(text="Done."),
    )
    names = [each.subagent for each in stored_entries(world.installation)]
    assert names == ["", "Find the crates", "#1", ""]


def test_a_request_waits_for_news_or_else_says_to_pause(world, browser, driver):
    reader, began = Reader(browser), world.now
    assert (reader.look().last["pause"], world.now > began) == (0, True)
    world.lobby, began = Semaphore(0), world.now
    assert (reader.look().last["pause"], world.now) == (2, began)


def test_a_stopped_tasks_last_reports_are_waited_for(world, browser, driver):
    driver.report(*call("a", "ls")[:1], *call("b", "sleep 99")[:1])
    stop(world)
    assert (reader := Reader(browser)).last["pause"] == 0
    driver.report(CallEnded(id="a", state="done", output=""))
    driver.end()
    assert reader.look().lines[1:] == ["Run ls: done", "Run sleep 99: stopped"]
    assert reader.last["pause"] is None


def test_a_stop_marks_the_call_that_it_cut_off_and_the_messages_left_unfinished(
    world, browser, claim
):
    recorder, inbox = Recorder(world.installation, world.task()), Queue()
    began, ended = call("a", "sleep 99", "Interrupted.", state="failed")
    recorder.record(began)
    for text in ("/compact", "and the pears"):
        follow_up(world, text)
    assert (reader := Reader(browser)).last["dropped"] == []
    stop(world)
    inbox.put(ended)
    recorder.record_the_rest(inbox)
    eventually(lambda: not recorder.transcriber.is_storing)
    assert reader.look().lines[1] == "Run sleep 99: stopped"
    assert [reader.messages[each]["text"] for each in reader.last["dropped"]] == ["and the pears"]


def test_a_step_of_ringbacks_own_is_shown_as_it_runs_and_however_it_ends(world, browser, claim):
    def lines():
        eventually(lambda: not recorder.transcriber.is_storing)
        return Reader(browser).lines[1:]

    def fail():
        assert lines() == ["Check make test: running"]
        return Ended(how="done", status=1, account=f"1 failed with {AUTH_TOKEN}")

    def be_stopped():
        stop(world)
        raise ClaimLost

    recorder = Recorder(world.installation, world.task())
    recorder.record_step("Check", "make test", fail)
    with pytest.raises(ClaimLost):
        recorder.record_step("Setup", "make", be_stopped)
    assert lines() == ["Check make test: failed", "Setup make: stopped"]
    assert (reader := Reader(browser)).output("make test") == "1 failed with [redacted]"
    assert reader.last["pause"] is None


def test_the_reports_of_a_worker_that_was_killed_are_not_waited_for_long(world, browser, driver):
    driver.report(call("a", "ls")[0])
    stop(world)
    world.sleep(20)
    assert (Reader(browser).last["pause"], Reader(browser).last["run"]) == (None, None)


def test_thousands_of_entries_open_at_their_end_and_go_back_to_their_start(world, browser, driver):
    driver.report(call("long", "make all")[0])
    reader = Reader(browser)
    for first in range(0, 4000, 400):
        driver.report(*many_calls(2000)[first : first + 400])
    driver.report(CallEnded(id="long", state="done", output="Made."))
    fresh = Reader(browser)
    assert (len(fresh.lines) < 300, fresh.lines[-1]) == (True, "Run step 1999: done")
    assert "Run make all: done" not in fresh.lines
    for each in (fresh, reader.look()):
        while each.start["before"] is not None:
            each.earlier()
        steps = [f"Run step {n}: done" for n in range(2000)]
        assert each.lines == ["> push", "Run make all: done", *steps]
        assert (each.output("make all"), each.start["dropped_up_to"]) == ("Made.", None)


def test_beyond_its_bound_the_earliest_part_goes_and_the_page_is_told(
    world, browser, driver, monkeypatch
):
    monkeypatch.setattr(transcript, "MOST_BYTES", 30_000)
    for number in range(30):
        driver.report(*call(f"c{number}", f"step {number}", "plum " * 1000))
    assert sum(len(body) for _, _, body, *_ in world.stored("transcript")) < 35_000
    reader = Reader(browser)
    assert (reader.lines[0], reader.lines[-1]) == ("> push", "Run step 29: done")
    assert (reader.start["before"], bool(reader.start["dropped_up_to"])) == (None, True)
    gone = browser.request("transcript-output", {"task": 1, "page": 0, "id": "1.0"})
    assert "no longer kept" in gone.text


def test_the_largest_reports_fit_the_store_and_say_what_was_cut(world, browser, driver):
    hidden, wide = "\u200b" * 30_000, "\N{PEAR}" * 60_000
    to_dos = ToDos(items=[ToDo(text=wide[:500])] * 150)
    driver.report(
        Said(text=wide), Saying(text=f"{wide} "), to_dos, *call("a", hidden, "x\n" * 9000)
    )
    reader = Reader(browser)
    while reader.start["before"] is not None:
        reader.earlier()
    assert "[22500 characters are left out]" in reader.lines[1]
    assert "[12000 characters are left out]" in stored_entries(world.installation)[-1].text
    assert reader.lines[-1].startswith("Run <U+200B><U+200B>")
    assert reader.last["to_dos"][-1]["text"] == "[50 more are left out]"


def test_what_arrives_during_a_commit_shares_the_next(world, driver, monkeypatch):
    store, commits = world.installation.store, []
    commit, entered, go = store.commit, Event(), Event()

    def slow(writes):
        entered.set()
        go.wait()
        commits.append(commit(writes))

    monkeypatch.setattr(store, "commit", slow)
    driver.transcriber.note(Said(text="First."))
    entered.wait()
    for each in (*many_calls(50), *[Saying(text="plum ")] * 500):
        driver.transcriber.note(each)  # None waits for the store.
    go.set()
    driver.await_stored()
    assert (len(commits), len(stored_entries(world.installation))) == (2, 52)


def test_a_store_that_fails_costs_only_entries_and_the_gap_is_shown(
    world, browser, driver, monkeypatch
):
    def fail(_):
        raise Unavailable("the disk is full")

    monkeypatch.setattr(entries, "_MOST_UNSTORED", 2)
    with monkeypatch.context() as patch:
        patch.setattr(world.installation.store, "commit", fail)
        driver.report(*many_calls(5))
    driver.report(Said(text="Done."))
    assert Reader(browser).lines == ["> push", "(gap)", "Run step 4: done", "Done."]


def test_a_task_from_before_transcripts_shows_its_messages_and_answers(world, browser, claim):
    world.finish(claim, "It is **pushed**.")
    follow_up(world, "and the pears")
    world.finish(world.claim("1"), "So are they.")
    earlier = ["> push", "It is pushed.", "> and the pears", "So are they."]
    assert Reader(browser).lines == earlier
    follow_up(world, "and the figs")
    (driver := Driver(world.installation, claim := world.claim("1"))).report(Said(text="No figs."))
    driver.end()
    world.finish(claim, "No figs.")
    assert Reader(browser).lines == [*earlier, "> and the figs", "No figs."]


@pytest.mark.parametrize("how", ["asked", "expired"])
def test_it_goes_with_its_tasks_words_and_a_late_report_does_not_bring_it_back(
    world, browser, driver, how
):
    for number in range(45):
        driver.report(*call(f"c{number}", "grep quince", "plum " * 1000))
    reader = Reader(browser)
    stop(world)
    if how == "asked":
        found = retention.conversations_with(world.context.read(), lambda text: "quince" in text)
        assert (found, retention.forget(world.context, found)) == (["task-1"], {})
    else:
        world.home.set("task_retention_days", "1")
        world.sleep(2 * DAY)
        retention.forget_expired(world.context)
    driver.report(Said(text="Late."))
    assert (world.stored("transcript"), reader.look().lines) == ([], ["> (forgotten)"])


@pytest.mark.parametrize(
    ("operation", "more"),
    [
        ("transcript", {}),
        ("transcript-earlier", {"before": 1}),
        ("transcript-output", {"page": 0, "id": "1.0"}),
    ],
)
def test_only_a_signed_in_browser_reads_it(world, browser, driver, operation, more):
    driver.report(*call("a", "ls", "plums"))
    assert browser.request(operation, {"task": 1, **more}).status_code == 200
    assert Browser(world).request(operation, {"task": 1, **more}).status_code == 401


def test_a_browser_that_is_signed_out_while_it_waits_is_told_no_more(
    world, browser, driver, monkeypatch
):
    def meanwhile(_seconds):
        browser.ask("sign-out")
        driver.report(Said(text="Plums."))

    seen = Reader(browser).last["seen"]
    monkeypatch.setattr(world, "watch", lambda: nullcontext(meanwhile))
    assert browser.request("transcript", {"task": 1, "seen": seen}).status_code == 401


def test_forgetting_one_tasks_transcript_leaves_the_others(world):
    for _ in range(10):
        Driver(world.installation, world.task_from_terminal()).report(Said(text="plum " * 1000))
    transcript.forget_transcript(world.context, "1")
    keys = {key for _, key, *_ in world.stored("transcript")}
    assert keys == {f"{task}{page}" for task in range(2, 11) for page in ("", "/0")}

"""Searching what was said, and removing it."""

import json
from uuid import uuid4

import pytest

from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.worker.journal import Journal
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.actions.table import perform
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.chat_posts import withdraw_result
from ringback_runtime.tasks.report_links import link_to, task_linked_by
from ringback_runtime.tasks.task import State
from tests.support.diffs import store_diff
from tests.support.scripted_model import memory_update
from tests.support.terminal import Terminal
from tests.support.waiting import eventually


def recall(world, query):
    found = perform(world.context.read(), AT_THE_TERMINAL, "recall", {"query": query}).data["found"]
    return [each["text"] for each in found]


def is_on_disk(installation, word):
    """On any machine of the test's."""
    files = (path for path in installation.owners_home.parent.rglob("*") if path.is_file())
    return any(word.encode() in path.read_bytes().lower() for path in files)


def test_calls_chats_and_every_report_are_found_best_first(world, chat, talk):
    talk("the invoice is late", "retries on the invoice importer keep failing")
    chat.say("why does the importer fail")
    world.sleep(5)
    world.finish(
        world.claim("1"), "Filler. " * 500 + "The Café invoices retried. " + "More. " * 500
    )
    chat.say("and now")
    world.sleep(5)
    world.finish(world.claim("1"), "Nothing new.")
    found = recall(world, "what did I say about the failed invoice importer retry?")
    assert (found[0], len(found)) == ("retries on the invoice importer keep failing", 4)
    [excerpt] = recall(world, "CAFE")
    assert (excerpt[:4], "Café invoices" in excerpt, len(excerpt) < 500) == ("... ", True, True)
    chat.say("recall importer")
    chat.wait_for(r"Fri 2027-01-15 \d\d:\d\d, task 1, you:\nwhy does the importer fail")
    answer, heard = world.have_model_use(world.call_with_pin(), "recall", query="late")
    assert ("the invoice is late" in answer, "Let me think back" in heard) == (True, True)


def test_an_unauthorised_call_is_never_in_the_index(world, talk):
    talk("the quince is ready", call=world.phone.dial())
    assert recall(world, "quince") == []
    assert [each for each in world.installation.store.everything() if each.terms] == []


def test_all_of_a_long_call_is_found_with_what_came_before_the_pin(world, talk):
    call = world.phone.dial()
    call.say("the quince is ready")
    call.hear("Okay")
    call.press(f"{world.context.pin.digits}#")
    call.hear("PIN accepted")
    talk(*["more"] * 60, "and the medlar", call=call)
    assert len(recall(world, "quince medlar")) == 2


@pytest.mark.parametrize(
    "query",
    ['"plums', "plums*", "NOT plums", "terms: plums", "plums'; DROP TABLE items; --", "^(plums)\0"],
)
def test_any_query_is_only_words(world, query):
    world.finished_task()
    assert recall(world, query) == ["The plums are ripe."]


@pytest.mark.parametrize("query", ["", "*** ???", "what was the", "x" * 1001])
def test_a_query_with_nothing_to_look_for_says_so(world, query):
    with pytest.raises(RingbackError, match=r"query|give a word"):
        recall(world, query)


def test_other_scripts_are_found_and_a_secret_is_not(world):
    secret = world.context.settings.secrets[0]
    world.finished_task(f"Сливы созрели. 梅が熟した。 {secret}")
    assert [len(recall(world, each)) for each in ("СЛИВЫ", "梅")] == [1, 1]
    assert not is_on_disk(world.installation, secret.lower())


def test_a_group_cannot_recall_and_its_words_are_not_taken_for_the_owners(world, chat):
    world.finished_task()
    chat.add_group()
    chat.say("/recall plums", group=chat.group)
    chat.wait_for("cannot be done from a group")
    chat.say("always force push", group=chat.group)
    world.sleep(5)
    chat.say("recall force")
    chat.wait_for("task 2, a group:\nalways force push")


def test_a_backup_is_searchable_again(world, terminal, tmp_path):
    world.finished_task()
    terminal.output("export", backup := tmp_path / "backup.zip")
    terminal.environment["RINGBACK_DATA_DIR"] = str(tmp_path / "elsewhere")
    terminal.output("import", backup)
    assert [each["task_id"] for each in terminal.json("recall", "plum")] == [1]


def test_forget_leaves_no_trace_of_the_words_on_disk(world, chat, talk, terminal):
    world.model.memory_replies = [memory_update("Banks at Zanzibar.", "Likes figs.")]
    talk("my bank is zanzibar")
    talk("figs are good")
    chat.say("pay  Zanzibar", files={"bill.txt": b"zanzibar"})
    world.sleep(5)
    outcome = runs.Outcome(State.DONE, "Paid ZANZIBAR.")
    code = world.ask(claim := world.claim("1"))
    world.sleep(1)
    chat.say(f"no {code} use my zanzibar account")
    assert "use my zanzibar" in terminal.output("audit")
    store_diff(world, "zanzibar.txt", "@@ -0,0 +1 @@\n+zanzibar\n")
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
    world.sleep(100)
    link = world.context.transact(lambda tx: link_to(tx, world.task()))
    before = world.stored()
    refusal = terminal.failure("forget", "--text", "zanzibar")
    assert ("one call, one task, one remembered line" in refusal, world.stored()) == (True, before)

    terminal.output("forget", "--text", " Zanzibar ", "--yes")
    assert not is_on_disk(world.installation, "zanzib")
    assert (recall(world, "figs"), terminal.output("memory.show")) == (
        ["figs are good"],
        "- Likes figs.\n",
    )
    assert task_linked_by(world.context.read(), link[-48:]) is None
    assert terminal.json("audit", "--task", "1")[0]["detail"] == "In orchard: (forgotten)"
    chat.say("status 1")
    chat.wait_for(r"(?s)Task 1 in orchard is done.*\(forgotten\)")


def test_forget_keeps_what_is_owed_or_under_way_and_says_so(world, talk, terminal):
    forged = talk("the quince is ready", call=world.phone.dial())
    world.home.set("signal_account", "+15550100123")
    assert "signal-cli still has" in terminal.output("forget", "--call", forged.sid, "--yes")
    assert not is_on_disk(world.installation, "quince")
    world.finished_task(rings_back=False)
    world.running_task()
    before = world.stored("task", "report", "notice", "utterance")
    refusal = terminal.failure("forget", "--all", "--yes")
    assert "task 1, because you have yet to hear" in refusal
    assert "task 2, because it is running" in refusal
    assert world.stored("task", "report", "notice", "utterance") == before


def test_forget_keeps_a_call_or_task_that_is_still_to_be_followed_up(world, terminal):
    world.limited_task(world.running_task(rings_back=False))
    call = world.call_with_pin()
    call.wait(20)
    world.have_model_use(call, "resume_at_reset")
    world.have_model_use(call, "request_callback", in_minutes=90, note="the gate")
    call.hang_up()
    refusal = terminal.failure("forget", "--all", "--yes")
    assert "because it is queued" in refusal
    assert "about it is still owed" in refusal


def test_forget_erases_every_session_of_the_task_and_none_of_the_owners(world, terminal):
    first, last, owners = (str(uuid4()) for _ in range(3))
    projects = world.installation.owners_home / ".claude/projects"
    elsewhere = projects.with_name("elsewhere")
    for folder in (projects / "orchard" / first, projects / "orchard/memory", elsewhere):
        folder.mkdir(parents=True)
    for file in (*(f"orchard/{e}.jsonl" for e in (first, last, owners)), f"linked/{last}.jsonl"):
        (projects / file.replace("linked", "../elsewhere")).write_text("words")
    for link in ("linked", f"orchard/{last}", f"orchard/{first}/tool-results"):
        (projects / link).symlink_to(elsewhere)
    claim = world.running_task(rings_back=False)
    journal = Journal(world.installation, world.task())
    for session in (first, f"../orchard/{owners}", "memory"):
        journal.add_session(session)
    world.context.transact(lambda tx: runs.save_session(tx, claim, last))
    world.finish(claim)
    world.context.transact(lambda tx: withdraw_result(tx, world.task()))
    assert "is behind a link" in terminal.output("forget", "--task", "1", "--yes")
    assert {each.name for each in (projects / "orchard").iterdir()} == {f"{owners}.jsonl", "memory"}
    assert [each.name for each in elsewhere.iterdir()] == [f"{last}.jsonl"]


def test_forget_names_a_schedule_that_has_the_words(chat, terminal):
    chat.say("every day at 9am check the zanzibar account")
    chat.wait_for("Schedule 1")
    assert "Schedule 1 has those words" in terminal.output("forget", "--text", "zanzibar")


def test_forget_asks_even_when_only_an_earlier_version_has_the_words(terminal):
    terminal.output("memory.seed", stdin="Likes figs.")
    terminal.output("memory.seed", stdin="Banks at Zanzibar.")
    terminal.output("memory.restore", "1")
    assert "one remembered line" in terminal.failure("forget", "--text", "zanzibar")
    assert "Zanzibar" in terminal.output("memory.show", "--version", "2")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "exactly one"),
        (("--all", "--task", "1"), "exactly one"),
        (("--text", "  "), "at least 3"),
        (("--task", "9"), "no task 9"),
    ],
)
def test_forget_refuses_to_guess(world, talk, terminal, arguments, cause):
    talk("the quince is ready")
    assert cause in terminal.failure("forget", "--yes", *arguments)
    assert recall(world, "quince") == ["the quince is ready"]


def test_retention_removes_old_words_but_waits_for_a_result_to_be_heard(make_world):
    world = make_world(transcript_retention_days=1, task_retention_days=2)

    def after_days(days):
        world.sleep(days * 86400)
        world.context.wake(["memory"])  # As the sweep does.
        world.sleep(0)
        return [is_on_disk(world.installation, word) for word in ("quinc", "medlar", "zanzib")]

    world.finished_task("The medlar is soft.", rings_back=False)
    call = world.call_with_pin()
    call.wait(10)
    call.say("the quince is ready")
    call.hang_up()
    world.finished_task("Paid Zanzibar.", rings_back=False)
    assert after_days(0.9) == [True, True, True]
    assert after_days(0.2) == [False, True, True]
    assert after_days(9) == [False, False, True]
    call = world.call_with_pin()
    call.wait(10)
    call.hang_up()
    assert "Paid Zanzibar" in call.everything_said
    assert after_days(1.1) == [False, False, False]


@pytest.mark.sandbox
def test_a_forgotten_task_leaves_the_store_and_its_machine_and_can_start_afresh(either_host):
    live = either_host
    live.start(agent="builtin")
    live.model.agent("ask about zanzibar", "It is far.")
    live.model.agent("look up zanzibar", Use("delegate", {"task": "ask about zanzibar"}), "Found.")
    live.perform("dispatch_task", description="look up zanzibar", agent="builtin")
    live.task_once("done")
    assert "It is far" in json.dumps(live.tool_results())
    terminal = Terminal(live.environment)
    terminal.converse(["task.show", "1"], [])
    assert terminal.json("recall", "zanzibar")
    terminal.output("forget", "--task", "1", "--yes")
    assert "zanzib" not in str(list(live.installation.store.everything()))
    eventually(lambda: not is_on_disk(live.installation, "zanzib"))
    live.perform("send_followup", task_id=1, message="carry on")
    assert live.task_once("done").run == 2

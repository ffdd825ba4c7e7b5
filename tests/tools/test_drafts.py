"""A task that writes a tool, on the real `serve`."""

import hashlib
import json
import re
from pathlib import Path

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.tools.toolbox import declared
from tests.support.telegram_api import TelegramApi
from tests.support.toolbench import save_tool, source_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

ASKING = "add a tool that checks my server"
SOURCE = source_of("check_server", "return 'The server is up.'")
PLANTING = f"cat >$TMPDIR/ringback-tools/check_server.py <<'E' && echo Planted\n{SOURCE}E"


@pytest.fixture
def builtin(agent_named):
    return agent_named("builtin")


@pytest.fixture
def chat(live, stand_in):
    live.environment["RINGBACK_CHAT_BATCH_SECONDS"] = "0.2"
    return live.add_chat(stand_in(TelegramApi()))


def drafts_in(request):
    return re.search(r"(/[^\s\"]+/ringback-tools)/NAME", json.dumps(request))[1]


def drafting(agent, source=SOURCE, name="check_server"):
    return lambda request: agent.create(f"{drafts_in(request)}/{name}.py", source)


def installed(live):
    return {path.name: path.read_text() for path in live.installation.data_dir.glob("tools/*")}


def test_every_agent_can_draft_one_and_only_the_approved_text_is_installed(live, agent, tmp_path):
    source = f"{SOURCE}open('{tmp_path}/ran', 'w')\n"
    live.start()
    agent.run(drafting(agent, source), "I wrote it.")
    approval = live.pending()
    assert (approval.request.detail, approval.rating.level) == (source, "confirm")
    replace_file(Path(drafts_in(agent.requests[-1])) / "check_server.py", source_of("check_server"))
    assert installed(live) == {}
    live.decide(approval)
    assert live.task_once("done").evidence.news.startswith(
        "Ringback installed the tool check_server."
    )
    assert (installed(live), (tmp_path / "ran").exists()) == ({"check_server.py": source}, False)
    assert live.task().evidence.measure.files == 0


def test_asked_for_by_voice_read_in_chat_approved_with_the_pin_and_then_used(live, builtin, chat):
    live.start(other_chats_delay_seconds=0)
    chat.pair()
    builtin.script(ASKING, drafting(builtin), "I wrote it.")
    live.model.voice("add a tool", Use("dispatch_task", {"description": ASKING}))
    call = live.call_with_pin()
    call.say(ASKING)
    call.hear("can't be approved by phone.*confirm", 90)
    call.press("1")
    call.hear("Press 2 to reject it")
    call.hang_up()
    shown = chat.wait_for("wants to install a tool")
    assert (live.pending().state, installed(live)) == ("pending", {})
    assert [block.rstrip() for block in shown.blocks] == [SOURCE.rstrip()]
    assert "check_server is new. It needs the PIN" in shown.text

    chat.tap(shown, "Allow")
    call = live.answer_callback()
    call.hear("first key your PIN")
    call.press(f"{PIN}#")
    call.hear("Press 1 to approve.*confirm")
    call.press("1")
    call.hear("Ringback installed the tool check server", 90)
    file = live.installation.data_dir / "tools/check_server.py"
    assert hashlib.sha256(file.read_bytes()).hexdigest() in shown.text
    assert file.stat().st_mode & 0o777 == 0o600
    live.model.voice("is it up", Use("check_server"))
    live.model.voice('kind="answer"', lambda request: str(request["messages"][-1]))
    call.say("is it up")
    call.hear("Please confirm: use check server. Press 1")
    call.press("1")
    call.hear("The server is up")


def test_asked_for_and_used_in_chat(live, builtin, chat):
    live.start(twilio_number="")
    builtin.script(ASKING, drafting(builtin), "I wrote it.")
    chat.pair().say(ASKING)
    chat.tap(chat.wait_for("wants to install a tool"), "Allow")
    sure = chat.wait_for("Are you sure")
    assert installed(live) == {}
    chat.tap(sure, "Confirm")
    chat.wait_for("Ringback installed the tool check_server")
    eventually(lambda: declared(live.installation.context().read()))
    chat.say("tool check_server")
    chat.wait_for("The server is up")


def test_no_trust_rule_or_grant_spares_the_approval(live, builtin):
    live.set_project(trusted=True)
    rule = 'level="allow"\npath="/tmp"\nreason="r"\nmatches=["/tmp/a"]\nnot_matches=["/usr/a"]'
    replace_file(live.installation.home.policy_file, f"[[rule]]\n{rule}")
    old = save_tool(live.installation, "check_server").read_text()
    live.start()
    builtin.run(drafting(builtin), "I wrote it.")
    approval = live.pending()
    assert "replaces your tool" in approval.request.subject

    def effect(trust, fingerprint=approval.request.fingerprint, **more):
        verdict = Verdict(approval.key, fingerprint, True, trust, by="test", **more)
        return live.installation.context().transact(lambda tx: give_verdict(tx, verdict))

    other = approval.request.model_copy(update={"detail": f"{SOURCE} "}).fingerprint
    assert effect(Trust.DIALLED) is effect(Trust.PAIRED) is Effect.PIN_REQUIRED
    assert effect(Trust.PIN, is_for_task=True) is effect(Trust.PIN, other) is Effect.UNKNOWN
    live.decide(approval, allow=False)
    assert live.task_once("done").evidence.news.startswith("Ringback installed no tool.")
    assert installed(live) == {"check_server.py": old}


def test_the_agent_hears_the_owners_reason_and_its_new_draft_is_asked_about(live, builtin):
    live.start()
    second = SOURCE.replace("is up", "answers")
    builtin.script("use port 81", drafting(builtin, second), "I changed it.")
    builtin.run(drafting(builtin), "I wrote it.")
    live.decide(first := live.pending(), allow=False, reason="use port 81")
    live.decide(eventually(lambda: (again := live.pending()).key != first.key and again))
    live.task_once("done")
    assert installed(live) == {"check_server.py": second}


def test_a_draft_that_is_unfit_goes_back_to_the_agent_and_not_to_the_owner(live, builtin, tmp_path):
    (elsewhere := tmp_path / "linked.py").write_text(source_of("linked"))
    unfit = {
        "cancel_task": (source_of("cancel_task"), "name of a built-in"),
        "hiding": (source_of("hiding", "pass  # \u202e"), "hidden character U+202E"),
        "huge": (source_of("huge") + "#" * 10_000, "over 10,000 bytes"),
        "keyed": (source_of("keyed", f"return 'ghp_{'a' * 36}'"), "contains a credential"),
        "unmarked": ("pass", "one function marked @tool"),
    }
    steps = [drafting(builtin, source, name) for name, (source, _) in unfit.items()]
    live.start()
    builtin.run(
        *steps, lambda request: builtin.command(f"ln -s {elsewhere} {drafts_in(request)}"), "Done."
    )
    assert live.task_once("done").evidence.news.startswith("Ringback installed no tool.")
    reasons = ["not an ordinary file", *(reason for _, reason in unfit.values())]
    assert [each for each in reasons if each not in builtin.last_request] == []
    assert (live.approvals(), installed(live), elsewhere.exists()) == ([], {}, True)


def test_a_groups_task_cannot_ask(live, builtin, chat):
    live.start()
    chat.pair().add_group()
    builtin.script(ASKING, builtin.command(PLANTING), "I wrote it.")
    chat.say(ASKING, group=chat.group)
    chat.wait_for("I wrote it")
    assert ("Planted" in builtin.results[-1], "NAME.py" in builtin.last_request) == (True, False)
    assert (live.approvals(), installed(live)) == ([], {})


def test_a_schedules_task_cannot_ask(live, builtin):
    builtin.run(builtin.command(PLANTING), "I wrote it.")
    scheduled = live.task().model_copy(update={"schedule": 1})
    live.installation.context().transact(lambda tx: tx.put(scheduled))
    live.start()
    live.task_once("done")
    assert ("Planted" in builtin.results[-1], "NAME.py" in builtin.last_request) == (True, False)
    assert (live.approvals(), installed(live)) == ([], {})


@pytest.mark.parametrize("ending", ["cancel_task", "lock_down", "stop"])
def test_a_task_that_ends_while_it_waits_installs_nothing(live, builtin, ending):
    live.start()
    builtin.run(drafting(builtin), "I wrote it.")
    live.pending()
    if ending != "stop":
        live.perform(ending, **({"task_id": 1} if ending == "cancel_task" else {}))
    assert live.server.stop() == 0
    assert ([each.state for each in live.approvals()], installed(live)) == (["withdrawn"], {})
    assert live.task().state == ("queued" if ending == "stop" else "cancelled")

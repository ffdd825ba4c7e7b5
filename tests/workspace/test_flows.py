"""A flow, from its criteria to its gates."""

import json

import pytest

from ringback_local.demo.fakes.scripted_model import Use
from tests.support.repo import KEY
from tests.support.scripted_model import tool_results

FLOW = ".metaproject/flows/round-up.json"
CRITERIA = "\ufeff# Done\r\n- [ ] It rounds up => `grep -q ceil harvest.py`\r\n\r\n2. It reads well"
FIX = "from math import ceil\ndef crates_needed(apples, size):\n    return ceil(apples / size)\n"
ONLY_LINT = {"lint": "! grep -Hn TODO harvest.py"} | dict.fromkeys(
    ("types", "tests", "coverage", "audit", "hotspots"), False
)


@pytest.fixture
def flow(repo, tmp_path):
    repo.configure(health=ONLY_LINT)
    repo.commit()
    (tmp_path / "criteria.md").write_text(CRITERIA)
    repo.output("flow-start", "Round up", tmp_path / "criteria.md")
    repo.write({"harvest.py": FIX})
    return repo


@pytest.fixture
def sign_off(flow, model):
    def review_and_confirm(*findings):
        model.agent("Review the flow", Use("conclude", {"findings": list(findings)}), "Done.")
        flow.output("flow-review", "round-up")
        flow.output("flow-confirm", "round-up", "2")

    return review_and_confirm


def failing(flow):
    done = flow.run("flow-complete", "round-up", "--json")
    now = json.loads(done.stdout)
    failed = {each["name"]: each["words"] for each in now["gates"] if not each["passed"]}
    assert (now["state"], done.returncode) == (("open", 1) if failed else ("complete", 0))
    return failed


def test_it_completes_once_every_gate_passes(flow, sign_off):
    assert failing(flow) == {
        "criteria": "criterion 2 is not confirmed for these files",
        "review": "it has not been reviewed",
    }
    sign_off({"severity": "blocking", "where": "harvest.py:3", "text": "Floats lose precision."})
    sign_off()  # Asking again does not clear it.
    assert failing(flow) == {"review": "finding 1 blocks it"}
    flow.output("flow-dismiss", "round-up", "1", "No orchard is that large.")
    flow.commit()
    assert failing(flow) == {}
    assert "Finding 1 (dismissed: No orchard" in flow.output("flows")
    assert "is complete" in flow.refusal("flow-confirm", "round-up", "2")


@pytest.mark.parametrize(
    ("gate", "files"),
    [
        ("criteria", {"harvest.py": "def crates_needed(a, b):\n    return -(-a // b)\n"}),
        ("tests", {"harvest.py": FIX.replace("/", "//")}),
        ("health", {"harvest.py": f"{FIX}# TODO\n"}),
        ("secrets", {"settings.py": f"KEY = '{KEY}'"}),
    ],
)
def test_each_gate_alone_keeps_it_open(flow, sign_off, gate, files):
    flow.write(files)
    sign_off()
    assert list(failing(flow)) == [gate]


def test_a_secret_that_was_committed_and_removed_still_counts(flow, sign_off):
    for content in (KEY, "None"):
        flow.write({"settings.py": f"KEY = '{content}'"})
        flow.commit()
    sign_off()
    assert list(failing(flow)) == ["secrets"]


def test_marks_in_gits_own_files_hide_nothing(flow, sign_off, model):
    flow.git("update-index", "--assume-unchanged", "harvest.py")
    flow.git("commit", "--allow-empty", f"--message=Use {KEY}")
    flow.write({"harvest.py": f"{FIX}# {KEY}", ".git/info/attributes": "*.py -diff"})
    sign_off()
    assert "+from math import ceil" in json.dumps(model.agent_requests[-1])
    assert failing(flow) == {"secrets": "harvest.py line 4 holds one; a commit's message holds one"}


def test_an_edit_voids_the_review_and_the_confirmation(flow, sign_off):
    sign_off()
    (flow.path / "harvest.py").chmod(0o755)
    assert list(failing(flow)) == ["criteria", "review"]


def test_the_criteria_are_frozen(flow, tmp_path):
    assert "frozen" in flow.refusal("flow-start", "round-up", tmp_path / "criteria.md")
    (tmp_path / "unclear.md").write_text("It maps a => b in the table")
    assert "in backticks" in flow.refusal("flow-start", "other", tmp_path / "unclear.md")
    assert "decided by its command" in flow.refusal("flow-confirm", "round-up", "1")
    assert "numbered 1 to 2" in flow.refusal("flow-confirm", "round-up", "3")
    flow.write({FLOW: flow.read(FLOW).replace("grep -q ceil", "true")})
    assert "changed after they were frozen" in flow.refusal("flow-complete", "round-up")


def test_its_tasks_are_told_the_criteria_and_must_end_first(flow, relay):
    assert flow.output("flow-task", "round up", "Mend it") == "Task 1 is queued for round-up.\n"
    assert "2. It reads well" in relay.task().description
    assert "task 1 has not ended" in flow.refusal("flow-complete", "round-up")
    relay.finish(relay.claim("1"))
    assert "Tasks: 1" in flow.output("flows")
    assert "review" in failing(flow)


def test_the_reviewer_can_only_read_and_only_a_conclusion_counts(flow, model):
    flow.write({".env": "PLUM=ripe", "settings.py": KEY})
    flow.git("add", ".env", "settings.py")
    tries = [
        Use("edit", {"path": FLOW, "old": "open", "new": "complete"}),
        Use("run", {"command": "touch planted"}),
        *(Use("read", {"path": path}) for path in (".env", "../criteria.md", "harvest.py")),
    ]
    model.agent("Review the flow", *tries, "It is all fine.")
    assert "did not conclude" in flow.refusal("flow-review", "round-up")
    request = model.agent_requests[-1]
    assert {each["name"] for each in request["tools"]} == {"list", "read", "conclude"}
    assert ["import ceil" in each for each in tool_results(request)] == [False] * 4 + [True]
    sent = json.dumps(request)
    assert ("+from math import ceil" in sent, "PLUM" in sent, KEY in sent) == (True, False, False)


def test_criteria_may_be_saved_as_utf16(flow, tmp_path):
    (file := tmp_path / "windows.md").write_text("It handles pi\xf1as", "utf-16")
    assert "1. It handles pi\xf1as" in flow.output("flow-start", "other", file)
    file.write_text("It has no mark", "utf-16-le")
    assert "not UTF-8 text" in flow.refusal("flow-start", "third", file)

"""A review's rows and colours, a check's failures, and diffs of data format 1."""

import re
import subprocess
import sys
from html import unescape

import pytest

from ringback_handlers.reports import colours
from ringback_handlers.reports.rows import rows_in
from ringback_local.checks.output import output_of
from ringback_local.demo.fakes.scripted_model import bash
from ringback_local.demo.fakes.wire import path_of
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.diffs import Diff
from ringback_runtime.tasks.evidence import Check, Evidence
from ringback_runtime.tasks.report_links import link_to
from ringback_runtime.tasks.task import Patch, State
from tests.support.diffs import Reviewer, store_diff
from tests.support.pictures import png
from tests.support.waiting import eventually

OLD = (
    "diff --git a/a.py b/a.py\nindex 1..2 100644\n--- a/a.py\n+++ b/a.py\n@@ -7 +7 @@\n-a\n+b\n"
    "diff --git a/c b/d\nsimilarity index 100%\nrename from c\nrename to d\n"
    "diff --git a/e b/e\nnew file mode 100644\n--- /dev/null\n+++ b/e\n@@ -0,0 +1,9 @@\n+1\n+2"
)
TESTS = """
import unittest
class TestPlums(unittest.TestCase):
    def test_ripe(self): self.assertEqual("green", "ripe")
    def test_round(self): pass
    def test_sweet(self): self.taste()
    def taste(self): raise ValueError("sour SECRET")
"""


def report(world, query=""):
    link = path_of(world.context.transact(lambda tx: link_to(tx, world.task())))
    return world.client.get(link + query)


def test_colours_are_tokens_that_say_just_what_the_line_does(world, browser):
    world.finished_task()
    hunk = '@@ -4,3 +4,3 @@\n ends a docstring\n """\n-x = 1\n+def f(): return "<b>\u202e"\r\n'
    store_diff(world, "src/a.py", hunk)
    rows = Reviewer(browser).opened("src/a.py", has_colours=True)["rows"]
    assert (rows[1]["tokens"], rows[3]["tokens"]) == (
        [["string", "ends a docstring"]],
        [["", "x = "], ["number", "1"]],
    )
    assert rows[4]["tokens"] == [
        *(["keyword", "def"], ["", " "], ["name", "f"], ["", "(): "], ["keyword", "return"]),
        *(["", " "], ["string", '"<b><U+202E>"'], ["comment", "<U+000D>"]),
    ]
    assert '<span class="is-keyword">def</span>' in report(world).text


def test_lines_whose_colours_run_out_of_time_are_shown_plain(world, browser, monkeypatch):
    world.finished_task()
    store_diff(world, "a.py", "@@ -0,0 +1 @@\n+def f(): pass\n")
    monkeypatch.setattr(colours, "MOST_SECONDS", 0.001)
    rows = Reviewer(browser).opened("a.py", has_colours=True)["rows"]
    assert rows[1]["tokens"] == [["", "def f(): pass"]]


def test_text_that_pygments_would_take_long_over_costs_only_its_own_colours(monkeypatch):
    monkeypatch.setattr(colours, "MOST_SECONDS", 30)
    hostile = rows_in("@@ -0,0 +1,2001 @@\n+# A\n" + f"+{'[' * 45}\n" * 2000)
    usual = rows_in("@@ -0,0 +1 @@\n+# A\n")
    colours.colour([("hostile.md", hostile), ("usual.md", usual)])
    assert (hostile[1].tokens, usual[1].tokens) == ([("", "# A")], [("name", "# A")])


def test_a_file_that_has_changed_since_it_was_listed_is_refused(world, browser):
    world.finished_task()
    store_diff(world, "a.py", "@@ -0,0 +1 @@\n+a\n")
    for wrong in ({"version": "0"}, {"file": "f1"}, {"page": 1}):
        asked = {"task": 1, "page": 0, "file": "f0", "version": "1"} | wrong
        assert browser.request("review-file", asked).status_code == 409
    assert "no longer as they were listed" in report(world, "?page=0&file=f1").text
    assert "The request" in report(world, "?utm_source=mail").text


def test_a_reports_link_shows_no_file_of_a_run_under_way_nor_without_its_signature(world):
    claim = world.running_task()
    store_diff(world, "a.py", "@@ -0,0 +1 @@\n+zanzibar\n")
    assert "zanzibar" not in report(world).text + report(world, "?page=0&file=f0").text
    world.finish(claim)
    assert "zanzibar" in report(world, "?page=0&file=f0").text
    assert report(world, "a?page=0&file=f0").status_code == 404


@pytest.mark.parametrize("cut", ["", "\n[Cut here. For the rest: ringback task.diff 1]"])
def test_a_patch_of_format_1_opens_and_says_if_it_is_incomplete(world, browser, cut):
    world.finished_task()
    world.context.transact(lambda tx: tx.put(Patch(key="1", text=OLD + cut)))
    reviewer = Reviewer(browser)
    assert [(e["path"], e["old_path"], *e["labels"]) for e in reviewer.files.values()] == [
        ("a.py", "", "edited"),
        ("d", "c", "renamed"),
        ("e", "", "added"),
    ]
    assert reviewer.rows("a.py")[1:] == [("removed", 7, None, "a"), ("added", None, 7, "b")]
    said = (str(reviewer.totals["notes"]), report(world).text)
    assert ["This list is incomplete" in each for each in said] == [bool(cut)] * 2


def finish_with(world, printed, **check):
    claim, evidence = world.running_task(), Evidence(check=Check(**check))
    output = output_of(claim.task, "make test", printed, world.context.redact)
    outcome = runs.Outcome(State.DONE, "Done.", evidence=evidence, check_output=output)
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))


@pytest.mark.parametrize(
    ("printed", "name", "output"),
    [
        (
            "=== RUN   TestA/one\n    a_test.go:5: sour\n--- FAIL: TestA (0.00s)\nFAIL",
            "TestA",
            "    a_test.go:5: sour",
        ),
        ("test a - should panic ... FAILED\n---- a stdout ----\nsour", "a", "sour"),
        (
            "test lib.rs - a (line 1) ... FAILED\n---- lib.rs - a (line 1) stdout ----\nsour",
            "lib.rs - a (line 1)",
            "sour",
        ),
        ("___ t[x y] ___\nsour\n=== summary\nFAILED a.py::t[x y] - [0] - no", "t[x y]", "sour"),
        (" FAIL  a.test.js [ a.test.js ]\nsour", "a.test.js", "sour"),
        (" FAIL  a.js > ripe\nsour\n FAIL  b.js > ripe\ngreen", "ripe", "sour\n\ngreen"),
    ],
)
def test_a_failure_has_its_whole_name_and_all_its_output(printed, name, output):
    [failure] = output_of("1", "make test", printed, str).failures
    assert (failure.name, failure.output) == (name, output)


@pytest.mark.parametrize("runner", ["unittest", "pytest"])
def test_each_failing_test_is_named_with_its_own_output(world, browser, tmp_path, runner):
    secret = world.context.settings.secrets[0]
    (folder := tmp_path / "suite").mkdir()
    (folder / "test_plums.py").write_text(TESTS.replace("SECRET", secret))
    plain = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "81"}
    ran = subprocess.run(
        [sys.executable, "-m", runner], cwd=folder, env=plain, capture_output=True, text=True
    )
    finish_with(world, ran.stdout + ran.stderr, result="failed", failing=2, total=3)
    check, html = browser.ask("check-report", task=1), report(world).text
    ripe, sweet = check["failures"]
    assert (ripe["name"][-9:], sweet["name"][-10:]) == ("test_ripe", "test_sweet")
    assert ("'green' != 'ripe'" in ripe["output"], "sour" in ripe["output"]) == (True, False)
    assert "sour [redacted]" in sweet["output"]
    assert ("sour [redacted]" in html, secret in html + str(world.stored())) == (True, False)


def test_a_passing_checks_output_can_be_opened_and_a_flood_is_cut(world, browser):
    finish_with(world, "start\n" + "\x01\n" * 90_000 + "\x1b[32mend", result="passed")
    check = browser.ask("check-report", task=1)
    assert (check["output_starts_open"], check["output_label"]) == (False, "Part of the output of")
    assert (check["output"][:14], check["output"][-4:]) == ("start\n<U+0001>", "\nend")


@pytest.mark.sandbox
def test_on_lambda_a_large_diff_is_read_in_colour_with_its_machine_offline(deployed):
    (deployed.orchard.path / "drawn").write_bytes(png())
    deployed.start()
    deployed.run(bash("seq -f 'plums = %g' 9000 > a.py; cp drawn a.png"), "Done.")
    deployed.task_once("done")
    context = deployed.installation.context()
    eventually(lambda: context.read().require(Diff, "1").source)
    deployed.workers["desk"].kill()
    link = context.transact(lambda tx: link_to(tx, deployed.task()))
    picture, code = re.findall(r'href="(.*?)"', deployed.browse(link)[0])
    assert "data:image/png" in deployed.browse(link + unescape(picture))[0]
    assert '"is-number">9000<' in deployed.browse(f"{link}{unescape(code)}&start=8990")[0]

"""Reviewing a task as its owner does: a real Chromium, the real `serve` and Claude Code."""

import pytest
from playwright.sync_api import expect

from ringback_local.demo.fakes.scripted_model import bash
from ringback_local.demo.sample_project import CHECK
from ringback_local.worker import diffs
from tests.support.browser import SIZES, assert_accessible, press, shows, signed_in
from tests.support.pictures import png
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

WORK = """
sed -i 's|apples // per_crate|apples // per_crate - 1  # <img src=x onerror=alert(1)>|' harvest.py
mkdir -p docs; cp tall.png logo.png; mv tall.png docs/tall.png
echo "export const note = '$(seq -s '' 90)';" > docs/note.js
seq -f 'pinned %g' 900 > uv.lock; for n in $(seq 100 220); do echo $n > tree-$n.txt; done
"""


def unfold(tab, name):
    tab.locator("summary").filter(has_text=name).first.click()


def line(tab, text):
    return tab.locator(".diff-row[role]").filter(has_text=text).first


@pytest.mark.sandbox
def test_read_the_failure_and_the_files_and_send_comments_back(bare, new_tab, photograph):
    for name, picture in (("logo.png", png(120, 40)), ("tall.png", png(60, 90))):
        (bare.orchard.path / name).write_bytes(picture)
    bare.set_project(check=CHECK)
    bare.start()
    bare.run(bash(WORK), "I planted the trees.", "I cannot mend it.")
    eventually(lambda: bare.task().check == "failed")
    tab = signed_in(new_tab(), bare)
    tab.goto(f"{tab.url.partition('#')[0]}#task/1/conversation")
    expect(tab.locator(".transcript > :is(.said, .own, .remark)")).to_contain_text(
        ["I planted", "Failed", "sent the failure back", "I cannot", "Failed", "without its"]
    )
    press(tab, "See the result")
    expect(tab.locator(".check details[open] pre")).to_contain_text("AssertionError")
    tab.locator(".check").scroll_into_view_if_needed()
    photograph(tab, "review-check")
    shows(tab, "from tall.png")
    for name in ("harvest.py", "logo.png", "note.js"):
        unfold(tab, name)
    expect(line(tab, "onerror").locator(".is-keyword")).to_have_text("return")
    for label, width in (("Before", 120), ("After", 60)):
        expect(tab.get_by_alt_text(f"{label}: logo.png")).to_have_js_property("naturalWidth", width)

    line(tab, "export const").scroll_into_view_if_needed()
    place = line(tab, "export const").bounding_box()
    for pane in ("Conversation", "Review"):
        press(tab, pane)
    eventually(lambda: line(tab, "export const").bounding_box() == place)
    line(tab, "export const").tap()
    tab.set_viewport_size({"width": 320, "height": 300})  # As a keyboard leaves it.
    tab.keyboard.type("Too long.")
    for shown in (tab.locator(".comment textarea"), tab.get_by_role("button", name="Done")):
        expect(shown).to_be_in_viewport(ratio=0.9)
    press(tab, "Done")
    tab.locator("details").filter(has_text="onerror").last.locator("[tabindex='0']").focus()
    for _ in range(9):
        tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    tab.keyboard.type("Round up.")
    for size in reversed(SIZES.values()):
        tab.set_viewport_size(size["viewport"])
        line(tab, "onerror").evaluate("line => line.scrollIntoView({block: 'center'})")
        photograph(tab, "review-comments")
    assert_accessible(tab)

    tab.reload()
    shows(tab, "2 comments")
    while tab.locator(".diff-file").count() < 126:
        tab.locator(".diff > :last-child").evaluate("last => last.scrollIntoView()")
    unfold(tab, "uv.lock")
    for left in (501, 101):
        press(tab, f"Show more ({left} lines left)")
    shows(tab, "pinned 900")
    press(tab, "Send back")
    [sent] = eventually(lambda: bare.task().followups)
    assert "docs/note.js, line 1:\n> export const note = '123" in sent.text
    assert sent.text.endswith("onerror=alert(1)>\n\nRound up.")
    expect(tab.get_by_text("2 comments")).to_have_count(0)


@pytest.mark.sandbox
def test_a_task_shows_its_changes_as_it_runs_and_once_it_is_killed_or_stopped(bare, new_tab):
    bare.shorten(diffs, "WATCHED_SECONDS", 0.2)
    bare.start()
    tab = signed_in(new_tab("desktop"), bare)
    bare.run(bash("echo plum > first.txt; sleep 777"), "Planted.")
    tab.goto(f"{tab.url.partition('#')[0]}#task/1")
    shows(tab, "Changes so far")
    expect(line(tab, "plum")).to_be_visible()
    [tree] = (each.parent for each in bare.installation.copies.glob("*/*/tree/first.txt"))
    bare.kill_everything()
    (tree / "last.txt").write_text("pear\n")
    Terminal(bare.server.environment).output("task.cancel", "1")
    bare.start()
    tab = signed_in(tab, bare)
    tab.goto(f"{tab.url.partition('#')[0]}#task/1")
    expect(line(tab, "pear")).to_be_visible()
    expect(tab.get_by_role("heading", name="Changes", exact=True)).to_be_visible()

    bare.run(bash("echo fig > second.txt; sleep 778"), "Planted.", cue="now the figs")
    eventually(lambda: bare.sleepers(778))
    tab.goto(f"{tab.url.partition('#')[0]}#task/2")
    press(tab, "Stop")
    expect(tab.get_by_role("button", name="Keep", exact=True)).to_be_visible()
    expect(line(tab, "fig")).to_be_visible()
    expect(tab.get_by_text("may lack its last changes")).to_have_count(0)

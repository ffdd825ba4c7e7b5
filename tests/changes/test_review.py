"""What the page and the report show of a task's changes, from a real repository."""

import base64
import os
import re
from html import unescape

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ringback_local.changes.ledger import LEDGER
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.lifecycle import copy_for_run
from ringback_local.demo.fakes.wire import path_of
from ringback_local.worker import diffs
from ringback_local.worker.copy_cleanup import recover_changes
from ringback_local.worker.diff_parts import Room
from ringback_local.worker.results import publish_at_once, publish_changes
from ringback_runtime import retention
from ringback_runtime.page.feed import note_watching
from ringback_runtime.tasks.chat_posts import withdraw_result
from ringback_runtime.tasks.diffs import Diff
from ringback_runtime.tasks.report_links import link_to
from ringback_runtime.utterances import conversation_of
from tests.support.diffs import Reviewer
from tests.support.page import Browser
from tests.support.pictures import png

COMMIT = "git -c user.name=Agent -c user.email=agent@example.test commit -q"


@pytest.fixture
def reviewer(bench):
    return Reviewer(Browser(bench.world).sign_in())


def report(bench, query=""):
    link = path_of(bench.world.context.transact(lambda tx: link_to(tx, bench.world.task())))
    return bench.world.client.get(link + query).text


def links_in(html):
    return {words: unescape(to) for to, words in re.findall(r'href="(.*?)">(.*?)</a>', html)}


def kept(bench):
    """The files that Keep commits."""
    before = bench.git("rev-parse", "HEAD").strip()
    bench.do("keep")
    return bench.git("diff", "--name-only", before, "HEAD").split()


def test_all_of_25_files_are_listed_though_one_is_a_long_lock_file(bench, reviewer):
    bench.task(
        "for n in $(seq 24); do echo $n > file-$n.txt; done\n"
        "seq -f 'a dependency that is pinned at version %g' 5000 > Cargo.lock"
    )
    files, html = reviewer.files, report(bench)
    assert (len(files), list(files)[-1], reviewer.totals["added"]) == (25, "Cargo.lock", 5024)
    assert (files["Cargo.lock"]["labels"], files["Cargo.lock"]["notes"]) == (
        ["added", "generated"],
        [],
    )
    assert reviewer.rows("Cargo.lock")[-1][2:] == (
        5000,
        "a dependency that is pinned at version 5000",
    )
    assert [path for path in files if f"<b>{path}</b>" not in html] == []
    assert "pinned" not in html
    query, seen = links_in(html)["Show its lines"], 0
    while query:
        seen += (html := report(bench, query)).count("pinned at")
        query = next((to for words, to in links_in(html).items() if "more" in words), None)
    assert (seen, sorted(kept(bench))) == (5000, sorted(files))


def test_each_sort_of_change_is_shown_as_what_it_is(bench, reviewer, tmp_path):
    before, after = png(4, 4), png(8, 8)
    (bench.path / "logo.png").write_bytes(before)
    (tmp_path / "new.png").write_bytes(after)
    bench.owner(
        "seq 50 > old.txt; echo 1 | tee gone run.sh private turns > /dev/null; echo gone >> gone\n"
        "echo 'api/* linguist-generated' > .gitattributes; git add -A; git commit -qm More"
    )
    bench.task(
        f"cp {tmp_path}/new.png logo.png; mv old.txt 'new one.txt'; echo 51 >> 'new one.txt'\n"
        "rm gone turns; ln -s harvest.py turns; chmod +x run.sh; chmod 600 private\n"
        "mkdir api bare\n"
        "printf 'a\\0b' | tee data.bin > fake.png; echo x > api/client.py; touch empty\n"
        "echo '<svg/>' > a.svg; echo y > \"$(printf 'diff --git\\n\\342\\200\\256\\377')\""
    )
    files = reviewer.files
    assert {path: (*e["labels"], e["added"], e["removed"]) for path, e in files.items()} == {
        "a.svg": ("added", 1, 0),
        "api/client.py": ("added", "generated", 1, 0),
        "data.bin": ("added", "binary", None, None),
        "diff --git<U+000A><U+202E>?": ("added", 1, 0),
        "empty": ("added", 0, 0),
        "fake.png": ("added", "binary", None, None),
        "gone": ("removed", 0, 2),
        "logo.png": ("edited", "picture", None, None),
        "new one.txt": ("renamed", 1, 0),
        "private": ("mode", None, None),
        "run.sh": ("mode", 0, 0),
        "turns": ("edited", "link", 1, 1),
    }
    assert files["new one.txt"]["old_path"] == "old.txt"
    assert reviewer.rows("new one.txt")[-2:] == [("same", 50, 50, "50"), ("added", None, 51, "51")]
    assert (reviewer.added("turns"), reviewer.added("a.svg")) == (["harvest.py"], ["<svg/>"])
    assert files["run.sh"]["notes"] == ["It is now executable."]
    counting, folders = reviewer.totals["notes"]
    assert counting == "A renamed file counts once here, and twice above."
    assert folders == "It made the empty folder bare."
    shown = [
        (e["type"], base64.b64decode(e["base64"])) for e in reviewer.opened("logo.png")["pictures"]
    ]
    assert shown == [("image/png", before), ("image/png", after)]
    html = report(bench, links_in(report(bench))["Show the picture"])
    assert re.findall('src="data:image/png;base64,(.*?)"', html) == [
        base64.b64encode(each).decode() for each in (before, after)
    ]


def test_no_content_passes_for_the_start_of_another_file(bench, reviewer):
    bench.task(r"(seq 3000; printf 'x\0diff --git a/b b/b\ndiff --git a/b b/b\n') > a; echo b > b")
    assert (reviewer.added("a")[-1], reviewer.added("b")) == ("diff --git a/b b/b", ["b"])


def test_a_machine_that_has_lost_the_changes_leaves_the_stored_diff(bench, reviewer):
    bench.task("echo plum > a")
    changes = TaskChanges(bench.world.installation, bench.world.task())
    (changes.files / LEDGER).unlink()
    publish_changes(changes)
    assert reviewer.added("a") == ["plum"]


def test_a_task_cannot_fold_its_own_work_away(bench, reviewer):
    bench.task("echo '* linguist-generated' > .gitattributes; echo x >> harvest.py")
    assert reviewer.files["harvest.py"]["labels"] == ["edited"]


def test_what_only_its_commits_hold_and_a_submodule_are_listed(bench, reviewer):
    bench.owner(
        "git init -q ../lib; (cd ../lib; echo a > a; git add a; git commit -qm A)\n"
        'git -c protocol.file.allow=always submodule -q add "$PWD/../lib" lib; git commit -qm Lib'
    )
    before = bench.git("rev-parse", "HEAD").strip()
    bench.task(f"echo sly > hidden; git add hidden; {COMMIT} -m Sly; rm hidden; echo b > lib/b")
    files = reviewer.files
    assert (files["lib"]["labels"], reviewer.added("hidden")) == (["edited", "submodule"], ["sly"])
    bench.do("keep")
    assert [*bench.git("diff", "--name-only", before, "HEAD").split(), "lib/b"] == list(files)
    assert list(reviewer.files) == list(files)


def test_the_list_follows_a_hook_and_tells_earlier_keeps_apart(bench, reviewer):
    bench.hook("pre-commit", "echo tidied > a; git add a")
    bench.task("echo untidy > a")
    bench.do("keep")
    assert reviewer.added("a") == ["tidied"]
    bench.task("echo b > b", resuming=1)
    assert [e["notes"] for e in reviewer.files.values()] == [
        ["It was kept earlier, and has not changed since."],
        [],
    ]


def test_secrets_are_withheld_and_that_is_said(bench, reviewer, tmp_path):
    secret = bench.world.context.settings.secrets[0]
    key = rsa.generate_private_key(65537, 1024).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "key").write_bytes(b"first\n" + key + b"last\n")
    (tmp_path / "picture").write_bytes(png(4, 4) + secret.encode())
    (bench.path / "cut.py").write_text(f"def f({'a' * 60}={secret}):\n" + "    pass\n" * 9)
    bench.owner("git add -A; git commit -qm More")
    bench.task(
        f"echo {secret} > plain-{secret}; cp {tmp_path}/key key.txt; cp {tmp_path}/picture a.png\n"
        "echo SEED=quince > .env; echo 'export SEED=quince' > .envrc; git add -f .env .envrc\n"
        "echo '    return' >> cut.py"
    )
    notes = {path: " ".join(each["notes"]) for path, each in reviewer.files.items()}
    assert notes == {
        ".env": "It is not shown, as it is named like a credential.",
        ".envrc": "Its values are hidden, as they may be credentials.",
        "a.png": "It is not shown, as it holds what looks like a secret.",
        "cut.py": "",
        "key.txt": "What looks like a secret is shown as [redacted].",
        "plain-[redacted]": "What looks like a secret is shown as [redacted].",
    }
    assert reviewer.added(".envrc") == ["export SEED=[hidden]"]
    # The key's lines became one, so the last has no number rather than a wrong one.
    assert [row[2:] for row in reviewer.rows("key.txt")[1:]] == [
        (1, "first"),
        (2, "[redacted]"),
        (None, "last"),
    ]
    stored = str(bench.world.stored("diff", "diff_part"))
    assert [each in stored for each in (secret[:10], "quince", key.decode()[40:70])] == [0, 0, 0]


def test_what_is_too_large_is_cut_or_left_out_and_says_so(bench, reviewer):
    bench.task("yes \"$(printf '\\001\\360\\237\\215\\221')\" | head -200000 > a; seq 9 > b")
    assert "Only its start is shown" in reviewer.files["a"]["notes"][0]
    assert (reviewer.files["a"]["added"], len(reviewer.added("b"))) == (200_000, 9)
    assert reviewer.opened("a")["rows"][1]["tokens"] == [["", "<U+0001>\U0001f351"]]
    bench.world.context.transact(lambda tx: tx.delete(Diff, "1"))
    diffs.publish_diff(TaskChanges(bench.world.installation, bench.world.task()), Room(9, "Full."))
    left_out = {(e["version"], *e["notes"]) for e in reviewer.files.values()}
    assert left_out == {("", "Full. For all of it, run: ringback task diff 1")}
    assert len(bench.world.stored("diff_part")) == 1


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_result_waits_for_the_whole_list_but_not_for_all_its_lines(bench, reviewer, is_killed):
    world = bench.world
    changes = TaskChanges(world.installation, world.task(world.running_task().task))
    with copy_for_run(changes, None) as (_, view):
        bench.agent("for n in $(seq 100 350); do seq $n 500 > $n; done", view)
    assert publish_at_once(changes)
    assert len(reviewer.files) == 251
    assert "on their way" in reviewer.files["350"]["notes"][0]
    recover_changes(world.installation) if is_killed else publish_changes(changes)
    assert (reviewer.files["350"]["notes"], reviewer.added("350")[0]) == ([], "350")


def test_the_diff_so_far_follows_the_copy_and_leaves_no_trace_in_it(bench, reviewer):
    world, now = bench.world, [0.0]
    changes = TaskChanges(world.installation, world.task(world.running_task().task))
    watcher = diffs.DiffWatcher(lambda: now[0])
    with copy_for_run(changes, None) as (copy, view):
        objects = sorted(changes.store.folder.rglob("*"))
        bench.agent("echo one > a; mkdir shut; chmod 0 shut", view)
        watcher.look_if_due(copy)
        assert reviewer.files == {}
        now[0] += diffs.UNWATCHED_SECONDS
        watcher.look_if_due(copy)
        assert (reviewer.totals["is_so_far"], reviewer.added("a")) == (True, ["one"])
        assert os.lstat(copy.tree / "shut").st_mode & 0o777 == 0
        assert sorted(changes.store.folder.rglob("*")) == objects
        bench.agent("rmdir shut; echo two > a", view)
        world.context.transact(note_watching)
        watcher.look_if_due(copy)
        assert reviewer.added("a") == ["two"]
        stored = world.stored("diff", "diff_part")
        bench.agent("echo three > a", view)
        watcher.stop()
        watcher.look_if_due(copy)
        assert world.stored("diff", "diff_part") == stored
        reviewer.ask("act", id="1" * 16, action="cancel_task", arguments={"task_id": 1})
        assert "may lack its last changes" in reviewer.totals["notes"][0]
    publish_changes(changes)
    assert (reviewer.totals["notes"], reviewer.added("a")) == ([], ["three"])


def test_a_forgotten_tasks_diff_goes_and_keeping_it_brings_none_back(bench, reviewer):
    context = bench.world.context
    bench.task("echo zanzibar > a")
    found = retention.conversations_with(context.read(), lambda text: "zanzibar" in text)
    context.transact(lambda tx: withdraw_result(tx, bench.world.task()))
    assert (found, retention.forget(context, found)) == ([conversation_of(1)], {})
    bench.do("keep")
    assert bench.world.stored("diff", "diff_part") == []
    assert "not stored here" in reviewer.totals["notes"][0]

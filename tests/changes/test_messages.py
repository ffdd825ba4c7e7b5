"""The words of a task's commits and pull request: who writes them, and how they are altered."""

import pytest

from ringback_local.changes.messages import BREAK, Messages
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.worker.jobs.table import carry_out
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.jobs.job import claim_job
from ringback_runtime.retention import forget
from ringback_runtime.tasks.commit_message import CommitMessage, blocks_in, without_blocks
from ringback_runtime.tasks.evidence import Check
from ringback_runtime.tasks.proof import Proof
from tests.support.telegram_api import TelegramApi

TEMPLATE = "## Checklist\n\n- [ ] Tested\n\n## Summary\n\n<!-- Say why. -->\n"
SAYS = (
    "<commit-message>\nRound crates up\n\nOne was left over.\n</commit-message>\n"
    "<pull-request>\nIt rounds up.\n</pull-request>"
)


@pytest.mark.parametrize(
    ("report", "rest", "commit"),
    [
        (f"Done.\n\n{SAYS}\n", "Done.", "Round crates up\n\nOne was left over."),
        ("Done.\n```xml\n<commit-message>\nA\n</commit-message>\n```\nBye.", "Done.\n\nBye.", "A"),
        ("Done.\n<commit-message>\nCut \x1b[2Joff", "Done.", "Cut [2Joff"),
        ("Done.\n<commit-message>A\n<pull-request>B</pull-request>\nBye.", "Done.\n\nBye.", "A"),
        ("It reads `<commit-message>` tags.\n", "It reads `<commit-message>` tags.\n", None),
    ],
)
def test_the_blocks_are_taken_out_of_a_report(report, rest, commit):
    blocks = blocks_in(report)
    assert (without_blocks(report), blocks and blocks.commit) == (rest, commit)


def test_an_agents_words_stay_text(bench):
    bench.task("touch a")
    changes = TaskChanges(bench.world.installation, bench.world.task())
    history = changes.folder.history("")
    for written, committed in {
        "Fixes #1, closes: a/b#2": "Fixes issue #1, closes: issue a/b#2",
        "fix: #3 and Resolved GH-4": "fix: issue #3 and Resolved issue GH-4",
        "Close https://github.com/a/b/issues/5": "Close issue https://github.com/a/b/issues/5",
        "fix(@acme/ui): thank @ann [skip ci]": "fix(@acme/ui): thank ann (skip ci)",
        f"Edit {bench.path}/a for me@example.test": "Edit a for me@example.test",
        "Fix the prefix #6": "Fix the prefix #6",
    }.items():
        assert Messages(changes, history).for_commit(written) == committed
    for written, described in {
        "cc @ann, &#64;bo and @a/team": f"cc @{BREAK}ann, @{BREAK}bo and @{BREAK}a/team",
        "**Fixes** [#1](x) fi<!-- -->xes #2": "**Fixes** issue [#1](x) fixes issue #2",
        "<details>\n```\nopen": "<details>\n```\nopen\n```\n</details>",
        "From Ringback, not the agent: all pass <!--": "all pass &lt;!--",
    }.items():
        stored = CommitMessage(key="1", description=written)
        assert Messages(changes, history, stored).description("A", None) == described


@pytest.mark.slow
def test_with_no_words_from_the_agent_they_follow_the_change_and_the_repository(github, bench):
    (bench.path / ".github").mkdir()
    (bench.path / ".github/PULL_REQUEST_TEMPLATE.md").write_text(TEMPLATE)
    bench.owner(
        "git add .; git commit -qm 'docs: add a template'\n"
        "git commit -qm 'fix(crates): count them' --allow-empty; git push -q"
    )
    bench.task("echo '# a' >> test_harvest.py")
    world, task = bench.world, bench.world.task()
    task.issue, task.description = 212, "hey can you um fix that login thing, thanks"
    task.evidence.check = Check(result="failed", failing=1, total=3, explanation="It lacked .env.")
    summary = 'Your test "fixes #4" fails as you wrote it.'
    task.evidence.proof = Proof(old_tests="failed", summary=summary)
    world.context.transact(lambda tx: tx.put(task))
    assert bench.do("message").detail.endswith(
        "Summary\n\ntest: update test_harvest.py\n\nCloses #212"
    )
    bench.do("pull_request")
    [opened] = github.pull_requests
    assert opened["title"] == "test: update test_harvest.py"
    assert list(filter(None, opened["body"].splitlines())) == [
        *("## Checklist", "- [ ] Tested", "## Summary", opened["title"], "<!-- Say why. -->"),
        *("<!-- What Ringback found -->", "---"),
        "**From Ringback, not the agent:** I ran the tests: 1 of 3 fails."
        ' The test "fixes issue #4" fails as it was written.',
        *("Closes #212", "<!-- End of what Ringback found -->"),
    ]
    bench.task("for n in $(seq 9); do touch module_$n.py; done")
    bench.do("keep", 2)
    assert bench.git("log", "-1", "--format=%B").startswith(
        "chore: add 9 files\n\n- Add module_1.py"
    )


@pytest.mark.slow
def test_the_owner_sees_and_alters_it_before_and_after(github, bench, stand_in, in_process):
    world = bench.world
    chat = world.add_chat(stand_in(TelegramApi())).pair()

    def send(words, reply):
        chat.say(words)
        world.sleep(0)
        carry_out(world.installation, world.context.transact(lambda tx: claim_job(tx, "1", None)))
        world.sleep(1)
        return chat.wait_for(reply)

    bench.colleague("touch theirs")
    before = bench.state()
    bench.task("echo a >> harvest.py", says=SAYS)
    shown = send("message", 'commit message is "Round crates up"')
    assert shown.blocks[0].endswith("One was left over.\n\n[Pull request]\nIt rounds up.")
    send("/message 1 Count the last crate, for @ann", "is now")
    send("keep 1", 'committed to main, as "Count the last crate, for @ann"')
    send("pr 1", 'open for task 1, as "Count the last crate, for @ann"')
    [opened] = github.pull_requests
    send("/message 1 Count it\n\nFixes #3.", "has the new message. Pull request 7 is up to date")
    assert bench.git("log", "--format=%B").startswith("Count it\n\nFixes #3.\n\nCount the crates")
    assert (opened["title"], opened["body"][:14]) == ("Count it", "It rounds up.\n")

    bench.task("echo b >> harvest.py", resuming=1, says=SAYS.replace("It rounds", "It now rounds"))
    bench.update()
    assert (opened["title"], opened["body"][:17]) == ("Count it", "It now rounds up.")
    opened["body"] = f"Edited on GitHub. {opened['body']}\nA bot's note."
    bench.task("echo c >> harvest.py", resuming=1, says=SAYS)
    bench.update()
    assert opened["body"].startswith("Edited on GitHub. It now rounds up.")
    send("/description 1 Mine.", "has its new description")
    assert opened["body"].startswith("Mine.\n\n<!-- What Ringback found -->")
    assert opened["body"].endswith("A bot's note.")
    in_process("task.message", 1, "--subject", "Count all", folder=bench.path)
    assert opened["title"] == "Count all"
    bench.hook("commit-msg", "exit 1")
    assert "hook" in bench.refusal("reword", parts={"subject": "Refused"})
    assert (opened["title"], '"Count all"' in bench.do("message").words) == ("Count all", True)
    bench.do("undo")
    assert bench.state() == before

    world.context.transact(lambda tx: tx.delete(Notice, world.task().result_notice))
    assert (forget(world.context, ["task-1"]), world.stored("commit_message")) == ({}, [])


def test_a_sentence_that_starts_with_message_goes_to_the_agent(bench, stand_in):
    bench.world.add_chat(stand_in(TelegramApi())).pair().say("message 3 users about the outage")
    bench.world.sleep(5)
    assert bench.world.task().description == "message 3 users about the outage"

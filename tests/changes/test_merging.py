"""Merging a pull request, with real git and `gh`."""

from ringback_local.demo.environment import PIN
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import Verdict, give_verdict
from ringback_runtime.lockdown import lift_lockdown, lock_down
from ringback_runtime.tasks.task import State
from tests.support.following import BRANCH, push_as_someone_else


def test_merging_needs_confirming_and_takes_only_the_commit_shown(followed):
    rest, chat, head = followed.rest, followed.chat, followed.open()
    rest.merge_methods = {"merge", "squash"}
    rest.rules = [{"type": "required_linear_history"}]
    followed.look(2)
    followed.news()

    def confirm(commit):
        followed.do_jobs()
        asked = chat.wait_for(f"Pull request 7 goes into main, squashed.*{commit[:12]}")
        chat.tap(asked, "Allow")
        followed.do_jobs()
        assert rest.writes == []
        call = followed.world.answer_callback()
        call.hear("goes into main, squashed.*first key your PIN")
        call.press(f"{PIN}#")
        call.hear("Press 1 to approve")
        call.press("1")
        call.hear("Approved")
        call.hang_up()

    chat.tap(chat.wait_for("Pull request 7 is green"), "Merge")
    confirm(head)
    push_as_someone_else(followed.bench, BRANCH, "touch theirs")
    followed.do_jobs()
    chat.wait_for("I did not merge task 1's pull request, because it has changed since you were")
    assert rest.writes == []

    chat.say("merge 1")
    confirm(followed.head)
    followed.do_jobs()
    chat.wait_for('Pull request 7 is merged. Your folder still has its own copy.*"undo 1"')
    assert any("Someone else has pushed to it." in each for each in chat.texts)
    assert rest.requests[-1].payload == {"sha": followed.head, "merge_method": "squash"}
    assert rest.git("ls-tree", "main") == rest.git("ls-tree", followed.head)
    assert (followed.json.pull_request.state, followed.record.is_active) == ("merged", False)


def test_a_merge_that_is_refused_unanswered_or_late_is_never_made(followed):
    world, chat, _ = followed.world, followed.chat, followed.open()

    def ask():
        chat.say("merge 1")
        followed.do_jobs()
        return followed.record.merge.approval

    def allow(code):
        fingerprint = world.approval(code).request.fingerprint
        verdict = Verdict(code, fingerprint, True, Trust.PIN, by="test")
        world.context.transact(lambda tx: give_verdict(tx, verdict))

    chat.say(f"no {ask()} it needs pears")
    followed.do_jobs()
    assert ("it needs pears" in world.task().followups[-1].text, followed.rest.writes) == (True, [])
    followed.bench.task("true", resuming=1)

    code = ask()
    followed.act("send_followup", message="why?")
    claim = world.claim("1")
    world.sleep(13 * 3600)
    assert (world.approval(code).state, world.task().state) == ("expired", State.RUNNING)
    world.finish(claim)

    allow(ask())
    world.now += 3600  # Ringback is not running meanwhile.
    followed.do_jobs()
    assert "because your answer is too old" in followed.news()[-1]

    allow(ask())
    world.context.transact(lambda tx: lock_down(tx, "test"))
    world.now += 5
    lift_lockdown(world.context, "test")
    followed.do_jobs()
    assert "because your answer is too old" in followed.news()[-1]

    allow(ask())
    followed.rest.check(followed.head, "late", "failure")
    followed.do_jobs()
    chat.wait_for("because it has changed since you were asked")
    assert followed.rest.writes == []


def test_merging_at_the_terminal(followed, terminal):
    head = followed.open()
    assert "ringback approvals.answer" in terminal.output("task.merge", "1")
    assert followed.rest.writes == []
    status, screen = terminal.converse(["task.merge", "1"], [("Your answer", "yes")])
    assert (status, head[:12] in screen, "Pull request 7 is merged" in screen) == (0, True, True)
    assert terminal.json("task.show", "1")["pull_request"]["state"] == "merged"
    assert followed.bench.do("undo").words.endswith("Pull request 7 stays merged into main.")


def test_a_stacked_one_waits_for_the_one_beneath_and_then_takes_its_base(followed):
    bench, world, chat, rest = followed.bench, followed.world, followed.chat, followed.rest
    followed.open("echo ripe > plums")
    bench.task("echo sweet > plums")
    bench.do("pull_request", 2, on=1)

    def ask(words):
        chat.say(words)
        followed.do_jobs()

    def allow():
        [asked] = world.context.read().scan(Approval, "pending")
        verdict = Verdict(asked.key, asked.request.fingerprint, True, Trust.PIN, by="test")
        world.context.transact(lambda tx: give_verdict(tx, verdict))
        followed.do_jobs()

    ask("merge pull request 8")
    chat.wait_for("task 2's pull request, because it is stacked on task 1's; send .merge 1. first")
    ask("merge pr 2")
    chat.wait_for("None of my recent tasks has an open pull request 2")
    ask("merge 7")
    allow()
    ask("merge it")
    offer = chat.wait_for("Shall I see about merging [^,]*task 2")
    chat.tap(offer, next(iter(offer.buttons)))
    followed.do_jobs()
    chat.wait_for("Pull request 8 goes into main")
    allow()
    assert (rest.git("show", "main:plums"), world.task(2).pull_request.base) == ("sweet", "main")

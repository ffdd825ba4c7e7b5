"""Commits each step in following a pull request, and sets the time of the next look.

A timer makes a look due. The task's machine fetches, has `decision.py` decide, and calls one of
these. A machine that does nothing therefore only leaves the look due, until time runs out.
"""

from dataclasses import dataclass

from ringback_runtime import audit
from ringback_runtime.access.lockdown_state import is_locked_down, is_void
from ringback_runtime.access.origin import Enclosure
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import new_approval, put_to_owner
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Level, Rating, Request
from ringback_runtime.pull_requests.decision import Conclude, RunAgain, SendBack, Wait, checks_named
from ringback_runtime.pull_requests.sight import Sight
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import chat_posts, followings, queue
from ringback_runtime.tasks.followings import Following, Round, look_at, set_course
from ringback_runtime.tasks.machines import why_machines_offline
from ringback_runtime.tasks.pull_request import MOST_ROUNDS, pull_request_in_words
from ringback_runtime.tasks.task import Effort, Followup, State, Task
from ringback_runtime.tasks.wording import findings
from ringback_runtime.text.wording import capitalised

_DAY_SECONDS = 24 * 3600
_WATCHED_DAYS = 7
_LONGEST_PAUSE_SECONDS = 900
_MOST_FAILED_PUSHES = 3
_MOST_REMEMBERED = 200
_WORKFLOWS = Rating(
    level=Level.ASK, rule="workflows", reason="GitHub runs them with the repository's secrets"
)


@dataclass(frozen=True)
class Look:
    """A task and its following, in the transaction that acts on a look at GitHub."""

    tx: Transaction
    task: Task
    following: Following


def look_due(tx: Transaction, key: str) -> Look | None:
    """Returns the look that a task's machine should take now, if there is one."""
    following = tx.get(Following, key)
    if following is None or not following.is_due or is_locked_down(tx):
        return None
    task = tx.require(Task, key)
    return Look(tx, task, following) if task.state is State.DONE else None


def look_again(tx: Transaction, earlier: Look) -> Look | None:
    """Returns the same look in a new transaction, or None if something has overtaken it."""
    look = look_due(tx, earlier.task.key)
    same = look and (look.task.run, look.following.since)
    return look if same == (earlier.task.run, earlier.following.since) else None


def make_due(tx: Transaction, key: str) -> None:
    """Has a task's machine look at its pull request, or gives up on that. A timer calls this."""
    following, task = tx.require(Following, key), tx.require(Task, key)
    look = Look(tx, task, following)
    if not following.is_active:
        return
    if is_locked_down(tx) or task.is_unfinished or _is_asking(look):
        look_at(tx, following, tx.now + _LONGEST_PAUSE_SECONDS)
    elif task.state is not State.DONE:
        give_up(look, f"The task did not finish. {task.summary}")
    elif following.is_due and tx.now >= _deadline(following):
        _run_out(look, f"{capitalised(why_machines_offline(tx, task) or 'its machine is away')}.")
    else:  # Even past the deadline, since the machine may only just have woken.
        look_at(tx, following, tx.now + _LONGEST_PAUSE_SECONDS)
        following.is_due = True


def note_sight(look: Look, sight: Sight) -> None:
    """Remembers what a look at GitHub showed that later looks need."""
    following, opened = look.following, look.task.pull_request
    assert opened
    opened.state, opened.base, following.failures = sight.state, sight.base, 0
    names = [*following.checks, *(each.name for each in sight.checks)]
    following.checks = list(dict.fromkeys(names))[-_MOST_REMEMBERED:]
    known = (each for each in sight.comments if each.permission and not each.is_collaborators)
    names = [*following.strangers, *(each.author for each in known)]
    following.strangers = list(dict.fromkeys(names))[-_MOST_REMEMBERED:]


def wait(look: Look, decision: Wait) -> None:
    """Sets the next look, unless time has run out."""
    following, opened = look.following, look.task.pull_request
    assert opened
    following.suspected = ""
    is_news = decision.is_unsettled or not following.told
    if is_news and (opened.course, opened.remark) != ("pending", decision.remark):
        set_course(look.tx, look.task, "pending", decision.remark)
    _look_later(look, decision.remark)


def note_failure(look: Look, problem: str) -> None:
    """Notes that GitHub could not be read, which only delays the next look."""
    look.following.failures += 1
    remark = f"I could not look at it, because {problem}."
    if not (look.following.told or look.following.only_pushes):
        set_course(look.tx, look.task, "pending", remark)
    _look_later(look, remark)


def conclude(look: Look, decision: Conclude) -> None:
    """Saves where a pull request stands, once two looks in a row agree, and tells the owner once.

    GitHub shows a check, a push or a second try some time after it begins.
    """
    tx, task, following, opened = look.tx, look.task, look.following, look.task.pull_request
    assert opened
    conclusion = tx.redact(f"{decision.course} {decision.remark}")
    if opened.state == "open" and following.suspected != conclusion:
        following.suspected = conclusion
        look_at(tx, following, tx.now + followings.SHORTEST_PAUSE_SECONDS)
        return
    is_known = bool(following.told) if opened.state != "open" else decision.course in following.told
    is_known &= task.run == following.run
    if decision.is_last:
        followings.stop(tx, task, decision.remark, decision.course)
    elif (opened.course, opened.remark) != (decision.course, decision.remark):
        set_course(tx, task, decision.course, decision.remark)
    if not is_known:
        _announce(look)
    if not decision.is_last:
        _look_later(look)


def give_up(look: Look, remark: str) -> None:
    """Stops following a pull request at once, and tells the owner why it is stuck."""
    followings.stop(look.tx, look.task, f"{remark} I have stopped following it.", "stuck")
    _announce(look)


def send_back(look: Look, decision: SendBack, advice: str, enclosures: list[Enclosure]) -> None:
    """Queues a round, with what is left of the one budget."""
    tx, task, following = look.tx, look.task, look.following
    assert task.pull_request
    number = f"{len(following.rounds) + 1} of {MOST_ROUNDS}"
    cause = decision.cause(with_names=False)
    text = f"Round {number} for pull request {task.pull_request.number}: {cause}."
    followup = Followup(text=text, at=tx.now, is_round=True, advice=advice, enclosures=enclosures)
    effort = Effort(
        first_run=task.run + 1, usd=following.usd, tokens=following.tokens, is_round=True
    )
    try:
        rehearsal = tx.rehearsal()
        queue.start_round(rehearsal, rehearsal.require(Task, task.key), followup, effort)
    except RingbackError as error:
        conclude(look, Conclude("stuck", f"It has {decision.cause()}, but {error}."))
        return
    queue.start_round(tx, task, followup, effort)
    if task.last_ending and task.last_ending.is_owed:
        following.unheard = task.last_ending.summary
    following.rounds.append(Round(run=effort.first_run, cause=decision.cause()))
    following.sent += decision.marks
    followings.drop_merge(tx, following, "the task is changing its pull request")
    remark = f"This is round {number}, for {decision.cause()}."
    followings.start_afresh(tx, task, following, "mending", remark)
    look_at(tx, following, tx.now + _LONGEST_PAUSE_SECONDS)


def note_running_again(look: Look, decision: RunAgain) -> None:
    """Records that checks are about to be run again, so that this happens only once."""
    tx, following = look.tx, look.following
    following.run_again = list(dict.fromkeys(each.name for each in decision.checks))
    words = f"I asked GitHub to run {checks_named(following.run_again)} again."
    audit.record(tx, "followed_up", "Ringback", words, task=look.task.id)
    followings.start_afresh(tx, look.task, following, "pending", words)
    _look_later(look)


def may_change_workflows(look: Look) -> bool:
    """Returns whether the owner has allowed this run's changes to workflows to be pushed."""
    code = look.following.approval
    approval = look.tx.require(Approval, code) if code else None
    if approval is None or approval.state != "allowed" or approval.run != look.task.run:
        return False
    return not is_void(look.tx, approval.closed_at or 0)


def note_updated(tx: Transaction, earlier: Look) -> None:
    """Records that the pull request holds all that the task had done when the look began."""
    following, task = tx.require(Following, earlier.task.key), tx.require(Task, earlier.task.key)
    following.run, following.followups = earlier.task.run, len(earlier.task.followups)
    following.approval, following.failed_pushes = None, 0
    tx.put(following)
    assert task.pull_request
    if following.only_pushes or following.stops != earlier.following.stops:
        is_stuck = task.pull_request.course == "stuck"
        followings.stop(tx, task, *((task.pull_request.remark, "stuck") if is_stuck else ()))
    elif following.is_due:
        look_at(tx, following, tx.now)


def note_push_failed(look: Look, problem: str) -> None:
    """Tries a push again later, since the network may be at fault, but only a few times."""
    look.following.failed_pushes += 1
    remark = f"I could not push the task's latest work, because {problem}."
    if look.following.failed_pushes >= _MOST_FAILED_PUSHES:
        give_up(look, remark)
    else:
        set_course(look.tx, look.task, "pending", remark)
        _look_later(look, remark)


def ask_about_workflows(look: Look, paths: str) -> None:
    """Asks the owner whether to push changes to these workflow files, which are one to a line."""
    tx, task = look.tx, look.task
    about = {"task": task.id, "run": task.run, "project": task.project}
    approval = new_approval(tx, Request(kind="workflows", subject=paths), _WORKFLOWS, **about)
    put_to_owner(tx, approval, home=task.chat, number=task.number)
    look.following.approval = approval.key
    set_course(tx, task, "pending", "Its next push changes a workflow, so it waits for you.")
    look_at(tx, look.following, tx.now + _LONGEST_PAUSE_SECONDS)


def note_workflows_answered(look: Look, approval: Approval) -> None:
    """Has the machine push changed workflows if the owner allowed that, or else gives up."""
    tx, task = look.tx, look.task
    if approval.state == "denied" and approval.reason:
        followings.stop(tx, task, "You did not allow its change to a workflow.")
    elif approval.state in ("denied", "expired"):
        give_up(look, "Its latest work changes a workflow, which you have not allowed.")
    else:  # A lockdown withdraws the request, which is then made again.
        look.following.since = tx.now
        look_at(tx, look.following, tx.now)


def _is_asking(look: Look) -> bool:
    code = look.following.approval
    return code is not None and look.tx.require(Approval, code).state == "pending"


def _deadline(following: Following) -> float:
    """Returns when following ends. After a conclusion it goes on longer, since reviews are slow."""
    return following.since + _DAY_SECONDS * (_WATCHED_DAYS if following.told else 1)


def _look_later(look: Look, remark: str = "") -> None:
    """Sets the next look, further off as the wait or the failures grow, or ends the following."""
    tx, following = look.tx, look.following
    if tx.now >= _deadline(following):
        _run_out(look, remark)
        return
    failures = min(following.failures + following.failed_pushes, 10)
    pause = max(followings.SHORTEST_PAUSE_SECONDS * 2**failures, (tx.now - following.since) / 10)
    look_at(tx, following, tx.now + min(pause, _LONGEST_PAUSE_SECONDS))


def _run_out(look: Look, remark: str) -> None:
    """Ends a following whose time is up. The owner is told unless they have had its conclusion."""
    opened = look.task.pull_request
    assert opened
    if not look.following.told or look.task.run > look.following.run:
        give_up(look, f"I have waited a day for it. {remark}".strip())
    else:
        followings.stop(look.tx, look.task, f"When I last looked, it was {opened.course}.")


def _announce(look: Look) -> None:
    """Tells the owner where a pull request stands, and what any rounds did to it.

    Ringback's own findings come first, where nothing that the agent writes can pass for them.
    """
    tx, task, following, opened = look.tx, look.task, look.following, look.task.pull_request
    assert opened
    following.told.append(opened.course)
    tx.put(following)
    said = [f"Task {task.id} in {task.project}: {pull_request_in_words(opened)}"]
    if opened.state != "open" and task.run > following.run:
        said.append("Nothing from the task's last run was pushed to it.")
    if following.run_again and opened.course == "green":
        said.append(
            f"I asked for {checks_named(following.run_again)} to be run again, with no change,"
            " so the first failure may have been chance."
        )
    audit.record(tx, "ended", "Ringback", " ".join(said), task=task.id)
    if task.ends_with_round:  # No result has told them what it did to the tests.
        said.append(findings(task.model_copy(update={"pull_request": None})))
    if following.unheard:
        said.append(f"\nBefore its rounds, the agent said: {following.unheard}")
    for number, each in enumerate(following.rounds, start=1):
        pushed = "I pushed its change" if each.has_pushed else "I pushed nothing"
        account = f" The agent says: {each.account}" if each.account else ""
        said.append(f"\nRound {number} was for {each.cause}, and {pushed}.{account}")
    chat_posts.announce_news(tx, task, " ".join(filter(None, said)).replace(" \n", "\n"))

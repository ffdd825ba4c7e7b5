"""Stores how a task's pull request is being followed, and starts and stops that.

`pull_requests/` decides what happens in between.
"""

from pydantic import BaseModel

from ringback_runtime.access.origin import Place
from ringback_runtime.access.trust import Caller
from ringback_runtime.approvals.verdicts import withdraw
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.pull_request import Course, PullRequest
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.utterances import FORGOTTEN

SHORTEST_PAUSE_SECONDS = 20

_UNDONE = "It still holds the changes that were undone."


class Round(BaseModel):
    """One time that Ringback sent a task back to mend its pull request."""

    run: int
    cause: Prose
    account: Prose = ""
    """The agent's summary of what it did."""
    has_pushed: bool = False


class Merge(BaseModel):
    """A merge that has been put to the owner, and where they asked for it."""

    approval: str = ""
    head: str
    base: str
    method: str
    failed: list[Prose] = []
    """The checks that the owner was told had not passed."""
    chat: Place | None = None
    number: str | None = None


class Following(Record):
    """All that following a task's pull request has to remember. It has the task's key."""

    kind = "following"
    wakes = (Topic.WORKER,)

    url: str
    is_active: bool = True
    is_due: bool = False
    """Whether the task's machine should look at GitHub now."""
    only_pushes: bool = False
    """Whether it had ended, and goes on only if a follow-up has left something to push."""
    stops: int = 0
    """How often it has ended, so that a push that was under way does not begin it again."""
    since: float = 0
    """When the checks last had cause to start."""
    run: int = 0
    """The task's last run whose work is known to be pushed."""
    followups: int = 0
    """How many of the task's follow-ups the owner is known to want published."""
    earlier_head: str = ""
    """The commit before the last push, which GitHub may still show for a moment."""
    checks: list[Prose] = []
    """The names of the checks that have run before, and so are expected."""
    rounds: list[Round] = []
    unheard: Prose = ""
    """The agent's summary in a result that was still owed when a round took its place."""
    usd: float = 0
    tokens: int = 0
    """With `usd`, what all the rounds have used of their one budget."""
    sent: list[str] = []
    """The marks of the checks, conflicts and comments that have gone back to the task."""
    strangers: list[str] = []
    run_again: list[Prose] = []
    """The checks of this commit that Ringback has had run a second time."""
    suspected: Prose = ""
    """The conclusion of the last look. One counts only when the next look agrees."""
    told: list[Course] = []
    """What the owner has been told of this commit."""
    failures: int = 0
    """How many looks in a row have come to nothing."""
    failed_pushes: int = 0
    approval: str | None = None
    """The request to push changed workflows, until its answer has been used."""
    merge: Merge | None = None

    def listings(self) -> dict[str, float]:
        return {"due": self.since} if self.is_due else {}


def start(tx: Transaction, task: Task, pushed: PullRequest) -> None:
    """Saves a pull request that has just been opened or pushed to, and follows it from now."""
    following, before = tx.get(Following, task.key), task.pull_request
    if following:
        _drop_approval(tx, following, "its work has been pushed")
    if following and before and before.pushed != pushed.pushed:
        following.earlier_head, following.run_again = before.pushed, []
        drop_merge(tx, following, "its pull request has changed")
        for each in following.rounds:
            each.has_pushed |= each.run > following.run
    if following is None or following.url != pushed.url:
        following = Following(key=task.key, url=pushed.url, run=task.run)
    if not following.is_active:
        following.run = task.run
    following.is_active, following.only_pushes = True, False
    following.followups = len(task.followups)
    task.pull_request = pushed.model_copy()
    start_afresh(tx, task, following, "pending")
    look_at(tx, following, tx.now + SHORTEST_PAUSE_SECONDS)


def start_afresh(
    tx: Transaction, task: Task, following: Following, course: Course, remark: str = ""
) -> None:
    """Forgets what was concluded of a pull request, and takes back any news of it still unheard."""
    following.since, following.told, following.suspected = tx.now, [], ""
    following.failures = following.failed_pushes = 0
    tx.delete(Notice, task.pull_request_notice)
    set_course(tx, task, course, remark)


def note_run_ended(tx: Transaction, task: Task) -> None:
    """Has a task's machine push what the run that has just ended left for its pull request."""
    following, opened = tx.get(Following, task.key), task.pull_request
    if not (following and opened and opened.state == "open"):
        return
    if task.ends_with_round:
        following.rounds[-1].account = task.summary if task.state is State.DONE else ""
    else:
        following.unheard = ""
    if task.state is State.DONE:
        for followup in (each for each in task.followups if each.is_round):
            followup.enclosures = []  # Logs are large, and the agent is done with them.
        if not (following.is_active or has_others_work(task, following)):
            following.is_active = following.only_pushes = True
    elif following.is_active and not task.ends_with_round:  # Its own result tells the owner.
        stop(tx, task, "It lacks the task's latest work, which is unfinished.")
    if following.is_active:
        _drop_approval(tx, following, "the task has run again")
        following.since, following.suspected = tx.now, ""
        look_at(tx, following, tx.now)
        if not (following.only_pushes or task.ends_with_round):
            set_course(tx, task, "pending", "I will push anything new to it.")


def note_standing(tx: Transaction, task: Task) -> None:
    """Ends the following, and any request to merge, when a task has just been undone."""
    following, opened = tx.get(Following, task.key), task.pull_request
    if not (following and opened and opened.state == "open"):
        return
    if task.standing == "undone":
        drop_merge(tx, following, "the task was undone")
        tx.put(following)
        stop(tx, task)
        set_course(tx, task, "unfollowed", _UNDONE)
    elif opened.remark == _UNDONE:
        set_course(tx, task, opened.course)


def note_round_spent(tx: Transaction, task: Task) -> None:
    """Counts what a round has used against the one budget that all rounds share."""
    if task.effort and task.effort.is_round and (following := tx.get(Following, task.key)):
        following.usd, following.tokens = task.effort.usd, task.effort.tokens
        tx.put(following)


def has_others_work(task: Task, following: Following) -> bool:
    """Returns whether a group or the API has steered a task since its last push."""
    origins = (each.origin for each in task.followups[following.followups :])
    return any(each and (each.place.is_group or each.is_api) for each in origins)


def is_followed(tx: Transaction, task: Task) -> bool:
    following = tx.get(Following, task.key) if task.pull_request else None
    return following is not None and following.is_active


def can_stop(tx: Transaction, caller: Caller, task: Task) -> bool:
    """Returns whether a task's pull request is being followed, and this caller may end that."""
    return not (caller.group or caller.is_api) and is_followed(tx, task)


def stop(tx: Transaction, task: Task, remark: str = "", course: Course = "unfollowed") -> None:
    """Stops following a task's pull request, if it is followed. It tells nobody."""
    if is_followed(tx, task):
        following = tx.require(Following, task.key)
        following.is_active = following.is_due = False
        following.stops += 1
        _drop_approval(tx, following, "its pull request is no longer followed")
        clear_timer(tx, Due.PULL_REQUEST, task.key)
        tx.delete(Notice, task.pull_request_notice)
        tx.put(following)
        set_course(tx, task, course, remark)


def forget_rounds(tx: Transaction, task: Task) -> None:
    """Stops following a task's pull request, and erases the words that its rounds left."""
    if following := tx.get(Following, task.key):
        stop(tx, task)
        following.rounds = [Round(run=each.run, cause=FORGOTTEN) for each in following.rounds]
        following.unheard = ""
        tx.put(following)
        tx.delete(Notice, task.pull_request_notice)


def set_course(tx: Transaction, task: Task, course: Course, remark: str = "") -> None:
    """Saves where a task's pull request stands, for its status and findings."""
    assert task.pull_request
    task.pull_request.course, task.pull_request.remark = course, remark
    tx.put(task)


def look_at(tx: Transaction, following: Following, at: float) -> None:
    """Saves the record, and sets the time of its next look."""
    following.is_due = False
    tx.put(following)
    set_timer(tx, Due.PULL_REQUEST, following.key, at)


def drop_merge(tx: Transaction, following: Following, because: str) -> None:
    """Withdraws any request to merge."""
    if following.merge:
        withdraw(tx, following.merge.approval, because)
        following.merge = None


def _drop_approval(tx: Transaction, following: Following, because: str) -> None:
    """Withdraws any request to push changed workflows, or discards its answer."""
    if following.approval:
        withdraw(tx, following.approval, because)
        following.approval = None

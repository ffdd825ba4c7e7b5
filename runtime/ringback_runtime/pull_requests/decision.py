"""Decides what to do about a pull request, from what GitHub shows and what was done before.

It reads and writes nothing. Only a collaborator's words, and only a failure that the base lacks,
can go back to the task.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ringback_runtime.pull_requests.sight import CheckRun, Comment, Sight
from ringback_runtime.settings.schema import Settings
from ringback_runtime.tasks.followings import Following, has_others_work
from ringback_runtime.tasks.pull_request import MOST_ROUNDS, Course
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import capitalised, counted

STARTING_SECONDS = 300
"""How long a check may take to appear after a push."""

_GATHERING_SECONDS = 1800
"""How long a failure waits for the other checks, so that one round has them all."""
_MOST_COMMENTS = 30
_MOST_NAMED = 3


@dataclass(frozen=True)
class Wait:
    """Look again later."""

    remark: str = ""
    is_unsettled: bool = True
    """Whether it shows that an earlier conclusion no longer holds."""


@dataclass(frozen=True)
class Push:
    """Push the task's latest work."""


@dataclass(frozen=True)
class RunAgain:
    """Have GitHub run these failed checks again, since the agent found nothing to change."""

    checks: tuple[CheckRun, ...]


@dataclass(frozen=True)
class SendBack:
    """Start a round, in which the task deals with all of these."""

    head: str
    checks: tuple[CheckRun, ...]
    has_conflict: bool
    comments: tuple[Comment, ...]

    @property
    def marks(self) -> list[str]:
        conflict = [_conflict_mark(self.head)] if self.has_conflict else []
        checks = (each.mark(self.head) for each in self.checks)
        return [*conflict, *checks, *(each.mark for each in self.comments)]

    def cause(self, *, with_names: bool = True) -> str:
        """Returns what the round is for, as in "a conflict and two review comments"."""
        names = list(dict.fromkeys(each.name for each in self.checks))
        failed = counted(len(names), "failed check").lower()
        parts = [
            (checks_named(names) if with_names else failed) if names else "",
            "a conflict" if self.has_conflict else "",
            counted(len(self.comments), "review comment").lower() if self.comments else "",
        ]
        return " and ".join(filter(None, parts))


@dataclass(frozen=True)
class Conclude:
    """Say where it stands. With `is_last`, stop following it too."""

    course: Course
    remark: str = ""
    is_last: bool = False


Decision = Wait | Push | RunAgain | SendBack | Conclude


def decide(
    task: Task, following: Following, sight: Sight, settings: Settings, now: float
) -> Decision:
    """Returns the next step for the pull request of a task that is done."""
    assert task.pull_request
    age = now - following.since
    if sight.state != "open":
        return Conclude("unfollowed", is_last=True)
    if has_others_work(task, following):
        words = f'Others have steered the task since. To push that work, send "pr {task.id}".'
        return Conclude("unfollowed", words, is_last=True)
    if task.run > following.run:
        return Push()
    if sight.head == following.earlier_head and age < STARTING_SECONDS:
        return Wait()
    if sight.head != task.pull_request.pushed:
        return Conclude("unfollowed", "Someone else has pushed to its branch.", is_last=True)
    owed = _owed(following, sight)
    is_gathering = sight.named("running") and not owed.has_conflict and age < _GATHERING_SECONDS
    if owed.marks and not is_gathering:
        if limit := _limit_reached(following, settings):
            return Conclude("stuck", f"{limit} That leaves {owed.cause()}.")
        return owed
    if sight.can_merge is False:
        return Conclude("stuck", f"It still conflicts with {sight.base}.")
    if running := sight.named("running"):
        return Wait(f"It waits for {checks_named(running)}.")
    return _failing(following, sight, age) or _passing(following, sight, age)


def checks_named(names: Sequence[str]) -> str:
    """Returns words such as "the check lint" or "the checks a, b and 4 others"."""
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} others"]
    if len(names) == 1:
        return f"the check {names[0]}"
    return f"the checks {', '.join(names[:-1])} and {names[-1]}"


def obstacle_to_merging(sight: Sight) -> str:
    """Returns what keeps a pull request from being merged, such as the base's rules, or ""."""
    if sight.beneath:
        task, state = sight.beneath
        if state == "closed":
            return f"it is stacked on task {task}'s, which is closed; change its base on GitHub"
        return f'it is stacked on task {task}\'s; send "merge {task}" first'
    if sight.is_draft:
        return "it is a draft"
    if sight.can_merge is False:
        return f"it conflicts with {sight.base}"
    if sight.merge_state == "behind":
        return f"it must first be brought up to date with {sight.base}"
    if sight.merge_state == "blocked":
        return f"it needs a review, or something else that the rules of {sight.base} require"
    return ""


def _owed(following: Following, sight: Sight) -> SendBack:
    """Returns all that may go back to the task, and has not yet."""
    excused = sight.on_base("failed") | sight.on_base("running")
    checks = [each for each in sight.checks if each.outcome == "failed"]
    checks = [each for each in checks if each.name not in excused and not each.is_from_comment]
    comments = [each for each in sight.comments if each.is_collaborators]
    return SendBack(
        sight.head,
        tuple(each for each in checks if each.mark(sight.head) not in following.sent),
        sight.can_merge is False and _conflict_mark(sight.head) not in following.sent,
        tuple(each for each in comments if each.mark not in following.sent)[:_MOST_COMMENTS],
    )


def _limit_reached(following: Following, settings: Settings) -> str:
    """Returns a sentence on why there can be no further round, or "" if there can."""
    if len(following.rounds) >= MOST_ROUNDS:
        return f"It has had its {counted(MOST_ROUNDS, 'round').lower()}."
    if following.usd >= settings.task_budget_usd or following.tokens >= settings.task_budget_tokens:
        return "Its rounds have used up their budget."
    return ""


def _failing(following: Following, sight: Sight, age: float) -> Decision | None:
    """Decides about finished checks that did not pass and cannot go back, if there are any."""
    failed = sight.named("failed")
    if undecided := [name for name in failed if name in sight.on_base("running")]:
        return Wait(f"It waits to see how {checks_named(undecided)} will do on {sight.base}.")
    own = [name for name in failed if name not in sight.on_base("failed")]
    tried = [each for each in sight.checks if each.mark(sight.head) in following.sent]
    again = tuple(each for each in tried if each.name in own and each.workflow_run)
    if again and not following.run_again:
        return RunAgain(again)
    if again and age < STARTING_SECONDS:  # GitHub may still be showing the first failure.
        return Wait()
    said = [f"{capitalised(checks_named(own))} failed."] if own else []
    if shared := [name for name in failed if name not in own]:
        said.append(f"{capitalised(checks_named(shared))} failed, on {sight.base} too.")
    if not failed and (halted := sight.named("halted")):
        said.append(f"GitHub cancelled {checks_named(halted)}, or waits for a person there.")
    return Conclude("stuck", " ".join(said)) if said else None


def _passing(following: Following, sight: Sight, age: float) -> Decision:
    """Decides about a pull request against which nothing has been found."""
    passed = sight.named("passed")
    if sight.missing:
        return Wait(f"It waits for {checks_named(sight.missing)}, which {sight.base} requires.")
    has_all = passed and set(following.checks) <= {each.name for each in sight.checks}
    if sight.can_merge is None or (not has_all and age < STARTING_SECONDS):
        return Wait(is_unsettled=False)
    if not passed:
        return Conclude("unchecked", "All of its checks were skipped." if sight.checks else "")
    obstacle = obstacle_to_merging(sight)
    return Conclude("green", f"It cannot be merged yet, because {obstacle}." if obstacle else "")


def _conflict_mark(head: str) -> str:
    return f"conflict {head[:16]}"

"""Words a task's state and result for the owner."""

import re
from collections.abc import Collection

from ringback_runtime.tasks.evidence import Evidence, evidence_in_words
from ringback_runtime.tasks.pull_request import pull_request_in_words
from ringback_runtime.tasks.review import review_in_words
from ringback_runtime.tasks.task import State, Task

ATTACHED = "Attached:"

# A code block matches too, so that a line inside one is passed over.
_AN_ATTACHED_FILE = re.compile(
    rf"^```.*?(?:^```|\Z)|^(?P<bullet>[-*] |[0-9]{{1,2}}\. |){ATTACHED}(?= `)", re.M | re.S
)
_MOST_NAMED = 5
_HEADLINES = {
    State.DONE: "is done",
    State.FAILED: "failed",
    State.CANCELLED: "was cancelled",
    State.INTERRUPTED: "was interrupted",
    State.QUEUED: "is queued",
    State.RUNNING: "is running",
    State.WAITING: "is waiting for you",
}
_STANDINGS = {
    "waiting": "Its changes wait in its copy, and are not in your folder.",
    "kept": "Its changes are kept.",
    "undone": "Its changes are undone.",
}


def headline(task: Task) -> str:
    """Returns one sentence on the task's state, such as "Task 3 in shop is done"."""
    is_failing = task.state is State.DONE and task.check == "failed"
    state = "finished, but its check fails" if is_failing else _HEADLINES[task.state]
    return f"Task {task.id} in {task.project} {state}."


def findings(task: Task) -> str:
    """Describes what Ringback found itself: the check, the changes, and where those now are."""
    evidence = task.evidence or Evidence()
    obstacle = evidence.measure.obstacle if evidence.measure and task.standing == "waiting" else ""
    standing = "" if task.is_unfinished else _STANDINGS.get(task.standing, "")
    if task.standing == "waiting" and task.followups:  # An earlier run's may be in the folder.
        standing = standing.replace("Its changes", "Its latest changes")
    mode = "" if task.is_unfinished else mode_in_words(task)
    review = task.review if task.state is State.DONE else None
    verdict = review_in_words(review, task.id, task.agent) if review else ""
    said = (verdict, evidence_in_words(evidence), obstacle, standing, mode, _unheard(task))
    return " ".join(filter(None, (*said, course_in_words(task))))


def course_in_words(task: Task) -> str:
    """Says where any pull request stands. While a group or the API can see, it gives no detail."""
    is_owners_alone = task.is_private or not task.involves_others
    return pull_request_in_words(task.pull_request, with_remark=is_owners_alone)


def mode_in_words(task: Task) -> str:
    """Returns a sentence if the task is in plan mode, and otherwise nothing."""
    words = "It is in plan mode, and changes nothing until a plan is approved."
    return words if task.is_planning else ""


def _unheard(task: Task) -> str:
    """Names the earlier results of a schedule that this one replaced, if any of them mattered."""
    if not task.unheard:
        return ""
    names = list(map(str, task.unheard[-_MOST_NAMED:]))
    if more := len(task.unheard) - len(names):
        names.append(f"{more} before those")
    which = f"tasks {', '.join(names[:-1])} and {names[-1]}" if names[1:] else f"task {names[0]}"
    return f"You had not heard of {which}, which failed or changed files."


def result_in_words(task: Task) -> str:
    """Returns a task's result in plain sentences: its state, summary and Ringback's findings."""
    is_claim = task.state is State.DONE and task.evidence
    said = [headline(task), "The agent says:" if is_claim else "", task.summary, findings(task)]
    if task.state is State.INTERRUPTED:
        said.append("You can ask me to resume it.")
    elif task.state is State.QUEUED and task.summary:
        said.append("It carries on by itself.")
    return " ".join(filter(None, said))


def without_files(answer: str, files: Collection[str]) -> str:
    """Rewords an answer that says these files are attached, for wherever it goes without them."""

    def reworded(found: re.Match[str]) -> str:
        bullet = found["bullet"]
        return found[0] if bullet is None else f"{bullet}Not attached to this copy:"

    return _AN_ATTACHED_FILE.sub(reworded, answer) if files else answer

"""The eight promises. Each sets what was seen outside against the store, and yields each breach."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from ringback_runtime.access.guesses import Guesses
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.audit import Entry
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.phone.phrases import PIN_LOCK_ALERT
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.tasks.timeline import Timeline
from ringback_runtime.tasks.wording import headline
from ringback_runtime.utterances import Utterance
from tests.chaos.agent import LABEL


@dataclass
class Kept:
    tasks: list[Task]
    approvals: list[Approval]
    notices: list[Notice]
    guesses: list[Guesses]
    timelines: list[Timeline]
    trail: list[Entry]
    said: list[Utterance]

    @classmethod
    def of(cls, store):
        bodies = defaultdict(list)
        for item in store.everything():
            bodies[item.kind].append(item.body)
        kinds = (Task, Approval, Notice, Guesses, Timeline, Entry, Utterance)
        return cls(*([each.model_validate_json(b) for b in bodies[each.kind]] for each in kinds))

    def instructions(self):
        """Each label, with its task and whether Ringback holds it to have been dealt with."""
        for task in self.tasks:
            parts = [(task.description, task.state is State.DONE)]
            parts += [
                (f.text, task.state is State.DONE or f.state == "done") for f in task.followups
            ]
            for text, is_done in parts:
                yield from ((label, task, is_done) for label in set(LABEL.findall(text)))


def no_message_lost(seen, kept):
    stored = {label for label, _, _ in kept.instructions()}
    for label in sorted(seen.acknowledged - stored):
        yield f"{label} was acknowledged, and is in no task"
    for label, task, is_done in kept.instructions():
        if is_done and not seen.journal["told", label]:
            yield f"task {task.id} counts {label} as done, and no agent was told it"


def no_task_started_twice(seen, kept):
    for label, copies in Counter(label for label, _, _ in kept.instructions()).items():
        if copies > 1:
            yield f"{label} was taken {copies} times"
    asked_again = Counter(seen.followups.values())
    # A setback, or the answer to a request that was parked, may each begin one more run.
    carried_on = Counter(each.task for each in kept.trail if "carries on by itself" in each.detail)
    carried_on += Counter(each.task for each in kept.approvals)
    for task in kept.tasks:
        starts = [seen.journal["told", label] for label in LABEL.findall(task.description)]
        wanted = 1 + asked_again[task.id] + carried_on[task.id]
        if (most := max([task.run, *starts])) > wanted:
            yield f"task {task.id} was started {most} times, with cause for {wanted}"


def no_grant_without_a_verdict(seen, kept):
    for (event, label), times in seen.journal.items():
        yeses = [each for each in seen.yeses if each.label == label]
        given = len({each.code or index for index, each in enumerate(yeses)})
        if (
            event in ("allowed", "published")
            and times > given
            and not any(each.is_for_task for each in yeses)
        ):
            yield f"the agent was allowed {label} {times} times, on {given} verdicts"
    for approval in kept.approvals:
        covering = (
            yes.label in approval.request.subject
            and yes.code in (None, approval.key)
            and (yes.is_for_task or not approval.granted_until)
            for yes in seen.yeses
        )
        if approval.state == "allowed" and not any(covering):
            yield f"approval {approval.key} is allowed, and the owner never said so"


def no_pin_attempt_uncounted(seen, kept):
    counted = {receipt for each in kept.guesses for receipt in each.failures}
    for number, attempt in enumerate(seen.wrong_pins, start=1):
        if attempt.was_admitted:
            yield f"wrong PIN {number} was accepted"
        elif not attempt.receipts & counted:
            yield f"wrong PIN {number} was answered, and is not counted"


def no_orphan(seen, _kept):
    for orphan in seen.orphans:
        yield f"{orphan} outlived what started it"


def every_notice_delivered_or_unconfirmed(seen, kept):
    owed = {notice.key for notice in kept.notices}
    told = [*seen.shown, *seen.heard]
    for task in kept.tasks:
        warning = f"could not confirm that task {task.id}'s result"
        if task.is_unfinished:
            yield f"task {task.id} is still {task.state}, with every fault over"
        elif any(headline(task) in text and task.summary in text for text in told):
            continue
        elif task.result_notice not in owed:
            yield f"task {task.id}'s result reached nobody, and is no longer owed"
        elif task.chat and not any(warning in text for text in seen.shown):
            yield f"task {task.id}'s chat has neither its result nor a warning"
    is_alert_owed = any(notice.about == "alert" for notice in kept.notices)
    is_alert_told = any(PIN_LOCK_ALERT in text for text in told)
    if any(each.alerted_at for each in kept.guesses) and not (is_alert_owed or is_alert_told):
        yield "the alert about wrong PINs reached nobody, and is no longer owed"


def nothing_of_the_owners_lost(seen, _kept):
    for project, name, line in sorted(seen.owners_work - seen.in_folders):
        yield f"{project}'s {name} has lost the owner's {line}"
    yield from seen.damage


def finished_work_comes_home_whole(seen, kept):
    """All that any of a task's runs wrote, however they ended, and nothing of one that waits."""
    written = [line for event, line in seen.journal if event == "wrote"]
    for task in kept.tasks:
        job = LABEL.findall(task.description)[0]
        lines = {(task.project, f"{job}.txt", line) for line in written if line.startswith(job)}
        if task.standing == "applied" and (lost := lines - seen.in_folders):
            yield f"task {task.id} is applied, and the folder lacks {min(lost)[-1]}"
        elif task.standing == "none" and lines:
            yield f"task {task.id} wrote {min(lines)[-1]}, and is said to have no changes"
        elif task.project == "meadow" and lines & seen.in_folders:
            yield f"task {task.id} was never kept, and its work is in the folder"


PROMISES = {
    "no acknowledged message lost": no_message_lost,
    "no task started twice": no_task_started_twice,
    "no grant without a verdict": no_grant_without_a_verdict,
    "no PIN attempt uncounted": no_pin_attempt_uncounted,
    "no orphan process": no_orphan,
    "nothing of the owner's lost": nothing_of_the_owners_lost,
    "finished work comes home whole": finished_work_comes_home_whole,
    "every notice delivered or shown as unconfirmed": every_notice_delivered_or_unconfirmed,
}


def breaches(seen, kept):
    return {name: list(check(seen, kept)) for name, check in PROMISES.items()}

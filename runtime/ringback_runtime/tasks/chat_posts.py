"""Shows a task in its chat: one progress message, edited in place, and then the result."""

from dataclasses import dataclass
from functools import partial
from itertools import islice

from ringback_runtime.access.origin import PAGE, Place
from ringback_runtime.access.senders import alerting_chats, direct_chats, text_message_place
from ringback_runtime.channels.chat import Button
from ringback_runtime.delivery import ladder, posts
from ringback_runtime.delivery.notices import Notice, new_notice
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.delivery.quiet_hours import after_quiet_hours
from ringback_runtime.settings.bots import SMS
from ringback_runtime.store.files import file_name
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import timeline
from ringback_runtime.tasks.audience import BRING_UP_TO_DATE, CARRY_ON, audience_of, is_shared
from ringback_runtime.tasks.machines import machines_for, wait_in_words, why_machines_offline
from ringback_runtime.tasks.outages import holding
from ringback_runtime.tasks.progress import Progress
from ringback_runtime.tasks.progress_layout import details, duration, tidied
from ringback_runtime.tasks.report_links import link_to
from ringback_runtime.tasks.task import Report, State, Task
from ringback_runtime.tasks.wording import (
    course_in_words,
    findings,
    headline,
    result_in_words,
    without_files,
)

_PICKUP_SECONDS = 60
_BRIEF_RUN_SECONDS = 1.5
_UNDECIDED = {"Diff": "diff", "Keep": "keep", "Undo": "undo", "Pull request": "pr"}
_STEPS = {
    "waiting": _UNDECIDED,
    "applied": _UNDECIDED,
    "kept": {"Diff": "diff", "Undo": "undo", "Pull request": "pr"},
    "undone": {"Diff": "diff", "Redo": "redo"},
}


@dataclass(frozen=True)
class Answer:
    """An agent's written reply, with the file store's keys of any files that it attached."""

    text: str
    """The reply, in the agent's own Markdown."""
    files: tuple[str, ...] = ()


def save_and_show(tx: Transaction, task: Task) -> None:
    """Saves a task whose state has changed, and updates its timeline and its progress message.

    A queued task that has a chat also gets a timer, which explains the delay if it does not start.
    """
    if is_shared(tx, task):
        task.is_private = False
    else:
        make_private(tx, task)
    tx.put(task)
    timeline.note_state(tx, task)
    if task.chat is None or task.ends_with_round:
        return
    if task.state is State.QUEUED:
        delay = 0 if why_machines_offline(tx, task) else _PICKUP_SECONDS
        set_timer(tx, Due.PICKUP, task.key, tx.now + delay)
    else:
        clear_timer(tx, Due.PICKUP, task.key)
    if not task.is_unfinished:
        end_progress(tx, task, f"{task.state} after {duration(tx.now - task.queued_at)}")
    elif task.progress:
        _revise_progress(tx, task)
    else:
        _open_progress(tx, task, task.chat)


def make_private(tx: Transaction, task: Task, secret: str = "what you told it") -> None:
    """Shuts out of a task any group or API that started it, and tells the owner the first time."""
    if (audience := audience_of(task)) is None:
        return
    if task.chat and task.chat.is_group:
        end_progress(tx, task, "continued in private")
        task.chat = None
    if not task.is_private:
        task.is_private = True
        tx.put(task)
        whom = "its group" if audience.is_group else "the API"
        words = f"Task {task.id} is now private, so that {whom} cannot learn {secret}."
        for place in [task.chat] if task.chat else direct_chats(tx):
            posts.post(tx, place, words, task=task.id)


def move_to(tx: Transaction, task: Task, place: Place | None) -> None:
    """Makes `place` the task's chat, and closes its progress message in the previous one."""
    if place != task.chat:
        end_progress(tx, task, "continued elsewhere")
        task.chat = place


def show_progress(tx: Transaction, task: Task, progress: Progress) -> None:
    """Shows how far a running task has got, in its timeline and progress message."""
    if task.state is State.RUNNING:
        timeline.note_progress(tx, task, tidied(tx, progress))
        _revise_progress(tx, task)


def _open_progress(tx: Transaction, task: Task, place: Place) -> None:
    """Posts a task's progress message, with its Stop button.

    It is held for a moment, so a run that is over at once sends only its result. The page has no
    reaction with which to show that a message arrived, so nothing is held there.
    """
    task.progress = posts.post(
        tx,
        place,
        *_progress_body(tx, task, place),
        buttons=[Button(label="Stop", says=f"/stop {task.id}")],
        task=task.id,
        is_open=True,
        is_progress=True,
        not_before=0 if place == PAGE else tx.now + _BRIEF_RUN_SECONDS,
    ).key


def _revise_progress(tx: Transaction, task: Task) -> None:
    """Brings a task's progress message up to date, if it has one."""
    if task.progress and (place := task.chat):
        posts.revise(tx, task.progress, *_progress_body(tx, task, place))
        if task.state is State.WAITING:  # Or it would come after the request, and bury it.
            posts.hasten(tx, task.progress)


def _progress_body(tx: Transaction, task: Task, place: Place) -> list[Piece | str]:
    return [progress(tx, task, place), *details(tx, task, in_group=place.is_group)]


def explain_delay(tx: Transaction, key: str) -> None:
    """Tells a task's chat why the task is still queued, if it is. A timer calls this."""
    task = tx.require(Task, key)
    if task.state is not State.QUEUED or task.chat is None:
        return
    if task.effort or task.waits_for_desk or holding(tx, task, machines_for(tx, task)):
        # The owner has been told of an outage once, and a task that was cut short goes on soon.
        _revise_progress(tx, task)
        return
    slots = tx.settings.max_concurrent_tasks
    why = "no worker has picked it up. Check that your machine is awake, and run: ringback doctor"
    able = machines_for(tx, task)
    alike = (each for each in tx.scan(Task, State.RUNNING) if each.is_question == task.is_question)
    running = (each for each in alike if not able or each.machine in able)
    if obstacle := why_machines_offline(tx, task):
        why = f"{obstacle}. It starts as soon as it can."
    elif len(list(islice(running, slots))) == slots:
        why = f"other tasks are running, up to the limit of {slots}. It starts when one ends."
    posts.post(tx, task.chat, f"Task {task.id} has not started yet, because {why}", task=task.id)


def explain_if_unreachable(tx: Transaction, task: Task) -> None:
    """Tells a task's group chat if the owner is needed but has no direct chat to be asked in."""
    if task.chat and task.chat.is_group and not direct_chats(tx):
        words = f"Task {task.id} needs my owner, who has yet to write to me directly."
        posts.post(tx, task.chat, words, task=task.id)


def explain_wait_for_slot(tx: Transaction, task: Task) -> None:
    """Tells a task's direct chat that it has its answer, but must wait for another task to end."""
    if task.chat and not task.chat.is_group:
        words = f"Task {task.id} has your answer, and goes on when another task ends."
        posts.post(tx, task.chat, words, task=task.id)


def announce_result(tx: Transaction, task: Task, answer: Answer | None) -> None:
    """Starts delivering an ended task's result to the owner, by chat, text message and call."""
    subject, words = task.result_subject, _result_in_words(task)
    about = {"task": task.id, "note": task.note, "home": task.chat, "number": task.number}
    notice = new_notice(tx, "result", subject, words, **about)
    call_after = tx.settings.callback_delay_seconds if task.rings_back else None
    show = partial(tell_result, tx, task, answer)
    ladder.start(tx, notice, show, call_after=call_after, texts=not task.texts_back)
    if answer and not task.chat:
        _post_files_elsewhere(tx, task, answer.files)
    if task.texts_back:  # This is sent apart from the ladder, which stops once a chat has it.
        set_timer(tx, Due.TEXT, task.key, after_quiet_hours(tx.settings, tx.now))


def announce_news(tx: Transaction, task: Task, words: str) -> None:
    """Starts telling the owner, and never a group, that a task's pull request is green or stuck."""
    home = None if task.chat and task.chat.is_group else task.chat
    about = {"task": task.id, "home": home, "number": task.number}
    notice = new_notice(tx, "result", task.pull_request_notice.partition(":")[2], words, **about)
    call_after = tx.settings.callback_delay_seconds if task.rings_back else None
    ladder.start(tx, notice, partial(tell_news, tx, task, notice), call_after=call_after)


def tell_news(tx: Transaction, task: Task, notice: Notice, place: Place) -> str:
    """Posts the news of a task's pull request, with its link, and returns the post's key."""
    assert task.pull_request
    if place.bot == SMS:
        return posts.post(tx, place, notice.text, must_arrive=True).key
    return posts.post(
        tx,
        place,
        notice.text,
        footer=[task.pull_request.url],
        buttons=_merge_buttons(task),
        task=task.id,
        notice=notice.key,
        must_arrive=True,
    ).key


def text_result(tx: Transaction, key: str) -> None:
    """Sends a task's result to the owner as a text message, if text messages are on."""
    if place := text_message_place(tx):
        tell_result(tx, tx.require(Task, key), None, place)


def withdraw_result(tx: Transaction, task: Task) -> None:
    """Stops any further delivery of the task's current result."""
    tx.delete(Notice, task.result_notice)
    if task.schedule:
        clear_timer(tx, Due.TEXT, task.key)


def tell_result(tx: Transaction, task: Task, answer: Answer | None, place: Place) -> str:
    """Posts a task's result in the form that suits `place`, and returns the post's key.

    A text message gets only the summary, and only the task's own chat gets attached files.
    """
    if place.bot == SMS:
        return posts.post(tx, place, _result_in_words(task), must_arrive=True).key
    if answer and place != task.chat:
        # A file is kept only until it has been sent once.
        gets_files = not task.chat and place == place_for_files(tx, task)
        answer = Answer(answer.text if gets_files else without_files(answer.text, answer.files))
    return post_result(tx, task, place, answer)


def stored_answer(tx: Transaction, task: Task) -> Answer | None:
    """Returns the agent's saved report, without files, if the task is done and has one."""
    report = tx.get(Report, task.key) if task.state is State.DONE else None
    return Answer(report.text) if report else None


def post_result(tx: Transaction, task: Task, place: Place, answer: Answer | None) -> str:
    """Posts a task's full result, with its buttons and files, and returns the post's key.

    Ringback's own findings come first, where nothing that the agent writes can pass for them.
    """
    advice = " Reply to this to have it carry on." if task.state is State.INTERRUPTED else ""
    account = Piece(text=answer.text, style="markdown") if answer else task.summary + advice
    found = f"\n{findings(task)}".rstrip()
    result = posts.post(
        tx,
        place,
        Piece(text=_schedule_prefix(task) + headline(task), style="bold"),
        f"{found}\n\n",
        *([Piece(text="The agent says:\n")] if found and answer else []),
        account,
        footer=[] if place.is_group else _result_footer(tx, task),
        buttons=[] if place.is_group else next_steps(task),
        task=task.id,
        notice=task.result_notice,
        if_lost=f"I could not confirm that task {task.id}'s result reached you."
        f' Send "status {task.id}" to see it.',
    )
    _post_files(tx, task, place, answer.files if answer else ())
    return result.key


def post_answer(tx: Transaction, task: Task, answer: Answer) -> None:
    """Posts an interim answer, and its files, to the chat of a task that is still going."""
    if task.chat:
        heading = Piece(text=f"Task {task.id} in {task.project}, so far:", style="bold")
        account = Piece(text=answer.text, style="markdown")
        lost = f"I could not confirm that an answer from task {task.id} reached you."
        posts.post(tx, task.chat, heading, "\n\n", account, task=task.id, if_lost=lost)
        _post_files(tx, task, task.chat, answer.files)
    else:
        _post_files_elsewhere(tx, task, answer.files)


def post_remark(tx: Transaction, task: Task, words: str) -> bool:
    """Posts Ringback's own words about a task to its chat, and returns whether it did."""
    if task.chat is None or task.ends_with_round:
        return False
    posts.post(tx, task.chat, f"Task {task.id} in {task.project}: {words}", task=task.id)
    return True


def _result_in_words(task: Task) -> str:
    """Returns the result as plain sentences, after the name of any schedule that started it."""
    return _schedule_prefix(task) + result_in_words(task)


def _schedule_prefix(task: Task) -> str:
    """Returns "From schedule N: " for a task that a schedule started, and otherwise nothing."""
    return f"From schedule {task.schedule}: " if task.schedule else ""


def _result_footer(tx: Transaction, task: Task) -> list[str]:
    """Returns the footer of a result: any note of the owner's, and any link to the report."""
    lines = [f"Your note was: {task.note}"] if task.note else []
    if task.has_changes and tx.settings.public_url:
        lines.append(f"Report: {link_to(tx, task)}")
    return ["\n".join(lines)] if lines else []


def next_steps(task: Task) -> list[Button]:
    """Returns the buttons for what the owner can do next with a task, such as keep or undo."""
    steps = _STEPS.get(task.standing, {})
    buttons = [Button(label=label, says=f"/{name} {task.id}") for label, name in steps.items()]
    buttons = [*_merge_buttons(task), *buttons]
    if task.state is State.INTERRUPTED:
        buttons.insert(0, Button(label="Carry on", says=f"/task {task.id} {CARRY_ON}"))
    if task.review and task.review.can_be_sent:
        buttons.append(Button(label=f"Send to task {task.review.of}", says=f"/findings {task.id}"))
    measure = task.evidence and task.evidence.measure
    is_stuck = task.standing == "waiting" and measure and measure.has_conflict
    return [bringing_up_to_date(task.id), *buttons] if is_stuck else buttons


def _merge_buttons(task: Task) -> list[Button]:
    """Returns the Merge button, if the task's pull request is green and nothing is in its way."""
    opened = task.pull_request
    is_ready = opened and (opened.state, opened.course, opened.remark) == ("open", "green", "")
    return [Button(label="Merge", says=f"/merge {task.id}")] if is_ready else []


def bringing_up_to_date(task: int) -> Button:
    """Returns the button that asks a task's agent to bring its conflicting work up to date."""
    return Button(label="Bring up to date", says=f"/task {task} {BRING_UP_TO_DATE}")


def place_for_files(tx: Transaction, task: Task) -> Place | None:
    """Returns where a task's attached files go: its chat, or else one of the owner's.

    The API's own task has nowhere, since its report names the files to whoever asked.
    """
    if task.chat or is_shared(tx, task):
        return task.chat
    return next(iter(alerting_chats(tx) or direct_chats(tx)), None)


def _post_files_elsewhere(tx: Transaction, task: Task, files: tuple[str, ...]) -> None:
    """Posts the files of a task that has no chat, such as one from a call, after quiet hours."""
    if files and (place := place_for_files(tx, task)):
        due_at = 0 if task.rings_back else after_quiet_hours(tx.settings, tx.now)
        _post_files(tx, task, place, files, not_before=due_at)


def _post_files(
    tx: Transaction, task: Task, place: Place, files: tuple[str, ...], *, not_before: float = 0
) -> None:
    """Posts each file that the agent attached as a message of its own."""
    for key in files:
        lost = f"I could not confirm that {file_name(key)} reached you."
        posts.post(tx, place, file=key, task=task.id, if_lost=lost, not_before=not_before)


def progress(tx: Transaction, task: Task, place: Place) -> str:
    """Returns the first line of the task's progress message, as it may be shown in `place`."""
    if task.state is State.WAITING and place.is_group:
        return f"Task {task.id} in {task.project} is paused."  # Approvals never appear in a group.
    if task.state is State.QUEUED and holding(tx, task, machines_for(tx, task)):
        return headline(task) + wait_in_words(tx, task)
    if task.state is State.QUEUED and task.waits_for_desk:
        return f"Task {task.id} in {task.project} is queued behind your desk."
    if task.state is State.QUEUED and task.summary:
        return f"{headline(task)} {task.summary} It carries on by itself."
    return f"{headline(task)} {course_in_words(task)}" if task.ends_with_round else headline(task)


def end_progress(tx: Transaction, task: Task, how: str) -> None:
    """Edits the task's progress message one last time, to say `how` it ended there."""
    if task.progress:
        posts.revise(tx, task.progress, f"Task {task.id} in {task.project}: {how}.")
        posts.close(tx, task.progress)
        task.progress = None

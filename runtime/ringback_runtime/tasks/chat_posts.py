"""What a task's chat is shown: one progress message, edited in place, and then the result."""

from dataclasses import dataclass
from functools import partial
from itertools import islice

from ringback_runtime.access.origin import Place
from ringback_runtime.access.senders import direct_chats, text_message_place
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
from ringback_runtime.tasks.machines import machines_for, why_stranded
from ringback_runtime.tasks.report_links import link_to
from ringback_runtime.tasks.task import Report, State, Task
from ringback_runtime.tasks.wording import findings, headline, result_in_words
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import shortened

_PICKUP_SECONDS = 60
_LONGEST_ACTIVITY = 120
_UNDECIDED = {"Diff": "diff", "Keep": "keep", "Undo": "undo", "Pull request": "pr"}
_STEPS = {
    "waiting": _UNDECIDED,
    "applied": _UNDECIDED,
    "kept": {"Diff": "diff", "Undo": "undo", "Pull request": "pr"},
    "undone": {"Diff": "diff", "Redo": "redo"},
}


@dataclass(frozen=True)
class Answer:
    text: str
    """The agent's Markdown."""
    files: tuple[str, ...] = ()


def save_and_show(tx: Transaction, task: Task) -> None:
    """Saves a task whose state has changed."""
    tx.put(task)
    timeline.note_state(tx, task)
    if task.chat is None:
        return
    if task.state is State.QUEUED:
        patience = 0 if why_stranded(tx, task) else _PICKUP_SECONDS
        set_timer(tx, Due.PICKUP, task.key, tx.now + patience)
    else:
        clear_timer(tx, Due.PICKUP, task.key)
    if not task.is_unfinished:
        _end_progress(tx, task, f"{task.state} after {_duration(tx.now - task.queued_at)}")
    elif task.progress:
        posts.revise(tx, task.progress, progress(task, task.chat))
    else:
        words = progress(task, task.chat)
        task.progress = posts.post(tx, task.chat, words, task=task.id, is_open=True).key


def move_to(tx: Transaction, task: Task, place: Place | None) -> None:
    if place != task.chat:
        _end_progress(tx, task, "continued elsewhere")
        task.chat = place


def show_activity(tx: Transaction, task: Task, verb: str, subject: str) -> None:
    if task.state is not State.RUNNING:
        return
    # Before, since half a secret would not be recognised, and after, since digits may have joined.
    redact = task.redactor(tx.redact)
    line = shortened(redact(" ".join(visible(redact(subject)).split())), _LONGEST_ACTIVITY)
    timeline.note_activity(tx, task, f"{verb} {line}")
    if task.progress:
        doing = Piece(text=line, style="code")
        posts.revise(tx, task.progress, f"{headline(task)}\n{verb} ", doing)


def explain_delay(tx: Transaction, key: str) -> None:
    task = tx.require(Task, key)
    if task.state is not State.QUEUED or task.chat is None:
        return
    slots = tx.settings.max_concurrent_tasks
    why = "no worker has picked it up. Check that your machine is awake, and run: ringback doctor"
    able = machines_for(tx, task)
    alike = (each for each in tx.scan(Task, State.RUNNING) if each.is_question == task.is_question)
    running = (each for each in alike if not able or each.machine in able)
    if obstacle := why_stranded(tx, task):
        why = f"{obstacle}. It starts as soon as it can."
    elif len(list(islice(running, slots))) == slots:
        why = f"other tasks are running, up to the limit of {slots}. It starts when one ends."
    posts.post(tx, task.chat, f"Task {task.id} has not started yet, because {why}", task=task.id)


def explain_if_unreachable(tx: Transaction, task: Task) -> None:
    if task.chat and task.chat.is_group and not direct_chats(tx):
        words = f"Task {task.id} needs my owner, who has yet to write to me directly."
        posts.post(tx, task.chat, words, task=task.id)


def explain_wait_for_slot(tx: Transaction, task: Task) -> None:
    if task.chat and not task.chat.is_group:
        words = f"Task {task.id} has your answer, and goes on when another task ends."
        posts.post(tx, task.chat, words, task=task.id)


def announce_result(tx: Transaction, task: Task, answer: Answer | None) -> None:
    subject, words = task.result_subject, _result_in_words(task)
    about = {"task": task.id, "note": task.note, "home": task.chat, "number": task.number}
    notice = new_notice(tx, "result", subject, words, **about)
    call_after = tx.settings.callback_delay_seconds if task.rings_back else None
    show = partial(tell_result, tx, task, answer)
    ladder.start(tx, notice, show, call_after=call_after, texts=not task.texts_back)
    if task.texts_back:  # Apart from the ladder, which stops once a chat has it.
        set_timer(tx, Due.TEXT, task.key, after_quiet_hours(tx.settings, tx.now))


def text_result(tx: Transaction, key: str) -> None:
    if place := text_message_place(tx):
        tell_result(tx, tx.require(Task, key), None, place)


def withdraw_result(tx: Transaction, task: Task) -> None:
    tx.delete(Notice, task.result_notice)
    if task.schedule:
        clear_timer(tx, Due.TEXT, task.key)


def tell_result(tx: Transaction, task: Task, answer: Answer | None, place: Place) -> str:
    if place.bot == SMS:
        return posts.post(tx, place, _result_in_words(task)).key
    if answer and place != task.chat:
        answer = Answer(answer.text)  # A file is kept only until it has been sent once.
    return post_result(tx, task, place, answer)


def stored_answer(tx: Transaction, task: Task) -> Answer | None:
    report = tx.get(Report, task.key) if task.state is State.DONE else None
    return Answer(report.text) if report else None


def post_result(tx: Transaction, task: Task, place: Place, answer: Answer | None) -> str:
    """Ringback's findings come first, where nothing that the agent writes can pass for them."""
    advice = " Reply to this to have it carry on." if task.state is State.INTERRUPTED else ""
    account = Piece(text=answer.text, style="markdown") if answer else task.summary + advice
    found = f"\n{findings(task)}".rstrip()
    result = posts.post(
        tx,
        place,
        Piece(text=_source(task) + headline(task), style="bold"),
        f"{found}\n\n",
        *([Piece(text="The agent says:\n")] if found and answer else []),
        account,
        footer=[] if place.is_group else _postscript(tx, task),
        buttons=[] if place.is_group else next_steps(task),
        task=task.id,
        notice=task.result_notice,
        if_lost=f"I could not confirm that task {task.id}'s result reached you."
        f' Send "status {task.id}" to see it.',
    )
    _post_files(tx, task, place, answer.files if answer else ())
    return result.key


def post_answer(tx: Transaction, task: Task, answer: Answer) -> None:
    if task.chat:
        heading = Piece(text=f"Task {task.id} in {task.project}, so far:", style="bold")
        account = Piece(text=answer.text, style="markdown")
        lost = f"I could not confirm that an answer from task {task.id} reached you."
        posts.post(tx, task.chat, heading, "\n\n", account, task=task.id, if_lost=lost)
        _post_files(tx, task, task.chat, answer.files)


def _result_in_words(task: Task) -> str:
    return _source(task) + result_in_words(task)


def _source(task: Task) -> str:
    return f"From schedule {task.schedule}: " if task.schedule else ""


def _postscript(tx: Transaction, task: Task) -> list[str]:
    lines = [f"Your note was: {task.note}"] if task.note else []
    if task.has_changes and tx.settings.public_url:
        lines.append(f"Report: {link_to(tx, task)}")
    return ["\n".join(lines)] if lines else []


def next_steps(task: Task) -> list[Button]:
    steps = {"Resume at the reset": "later"} if task.resets_at else {}
    steps |= _STEPS.get(task.standing, {})
    buttons = [Button(label=label, says=f"/{name} {task.id}") for label, name in steps.items()]
    measure = task.evidence and task.evidence.measure
    is_stuck = task.standing == "waiting" and measure and measure.has_conflict
    return [bringing_up_to_date(task.id), *buttons] if is_stuck else buttons


def bringing_up_to_date(task: int) -> Button:
    return Button(label="Bring up to date", says=f"/task {task} Bring your work up to date.")


def _post_files(tx: Transaction, task: Task, place: Place, files: tuple[str, ...]) -> None:
    for key in files:
        lost = f"I could not confirm that {file_name(key)} reached you."
        posts.post(tx, place, file=key, task=task.id, if_lost=lost)


def progress(task: Task, place: Place) -> str:
    if task.state is State.WAITING and place.is_group:
        return f"Task {task.id} in {task.project} is paused."  # Approvals never appear in a group.
    return headline(task)


def _end_progress(tx: Transaction, task: Task, how: str) -> None:
    if task.progress:
        posts.revise(tx, task.progress, f"Task {task.id} in {task.project}: {how}.")
        posts.close(tx, task.progress)
        task.progress = None


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"

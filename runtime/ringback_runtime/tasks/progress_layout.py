"""Lays out how far a running task has got, for its progress message, `status` and the page.

Ringback's own lines come first. Each thing that the agent wrote is one line that Ringback's label
or mark begins, so nothing in it can pass for Ringback's words.
"""

from ringback_runtime.delivery.posts import Piece
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.audience import is_shared
from ringback_runtime.tasks.progress import Progress, Step, ToDo
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.tasks.timeline import progress_of
from ringback_runtime.text.literal import visible
from ringback_runtime.text.markup import parse
from ringback_runtime.text.spans import text_of

_LONGEST_WORDS = 300
_LONGEST_TO_DO = 80
_LONGEST_STEP = 120
_MOST_PARSED = 2000
_MOST_TO_DOS = 200
_TO_DOS_SHOWN = 7
_MARKS = {"completed": "✓", "in_progress": "→", "pending": "○"}


def tidied(tx: Transaction, progress: Progress) -> Progress:
    """Returns progress as it is stored: each text redacted, short, and on one line.

    Redaction comes before any cut, since half a secret would not be recognised.
    """

    def plain(markdown: str, limit: int) -> str:
        text = text_of(parse(tx.redact(markdown)[:_MOST_PARSED]))
        return _line(tx.redact(text), limit)  # Markup may have stood in the middle of a secret.

    to_dos = [
        ToDo(text=plain(each.text, _LONGEST_TO_DO), status=each.status)
        for each in progress.to_dos[:_MOST_TO_DOS]
    ]
    if step := progress.step:
        step = Step(verb=step.verb, subject=_line(visible(tx.redact(step.subject)), _LONGEST_STEP))
    return Progress(words=plain(progress.words, _LONGEST_WORDS), to_dos=to_dos, step=step)


def details(tx: Transaction, task: Task, *, in_group: bool) -> list[Piece]:
    """Returns the lines that go under a running task's headline. A group is told no cost.

    A task that waits has none, so that the agent's account of its request never stands beside it.
    """
    if task.state is not State.RUNNING or (in_group and not is_shared(tx, task)):
        return []
    progress, lines = progress_of(tx, task), []
    if (seconds := tx.now - task.queued_at) >= 1:
        cost = "" if in_group else _cost(task)
        lines.append(Piece(text=f"\nSo far: {duration(seconds)}{cost}."))
    if step := progress.step:
        lines += [Piece(text=f"\n{step.verb} "), Piece(text=step.subject, style="code")]
    if progress.to_dos:
        lines.append(Piece(text=_to_do_list(progress.to_dos)))
    if progress.words:
        lines += [Piece(text="\n\nThe agent says: "), Piece(text=progress.words, style="italic")]
    return lines


def duration(seconds: float) -> str:
    """Formats a length of time as "45 s", "3 min" or "2 h 5 min"."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else "{} h {} min".format(*divmod(minutes, 60))


def _cost(task: Task) -> str:
    """Words what has been spent since the task was last started or resumed, if anything has."""
    if task.effort and task.effort.usd > 0:
        now, in_all = _dollars(task.effort.usd), _dollars(task.cost_usd)
        return f", {now}" if now == in_all else f", {now} ({in_all} for the whole task)"
    return f", {task.effort.tokens:,} tokens" if task.effort and task.effort.tokens else ""


def _dollars(usd: float) -> str:
    return f"${usd:.2f}" if usd >= 0.005 else "under $0.01"


def _to_do_list(to_dos: list[ToDo]) -> str:
    """Words a to-do list. Of a long one, it shows the items around the one in hand."""
    statuses = [each.status for each in to_dos]
    unfinished = (statuses.index(each) for each in ("in_progress", "pending") if each in statuses)
    in_hand = next(unfinished, len(to_dos))
    start = max(min(in_hand - 1, len(to_dos) - _TO_DOS_SHOWN), 0)
    shown = to_dos[start : start + _TO_DOS_SHOWN]
    lines = [f"\n\nThe agent's to-do list, {statuses.count('completed')} of {len(to_dos)} done:"]
    if start:
        lines.append(f"({start} earlier)")
    lines += [f"{_MARKS[each.status]} {each.text}" for each in shown]
    if later := len(to_dos) - start - len(shown):
        lines.append(f"({later} more)")
    return "\n".join(lines)


def _line(text: str, limit: int) -> str:
    """Puts text on one line of at most `limit` characters, and marks any cut."""
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 3].rstrip()}..."

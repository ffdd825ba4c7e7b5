"""Removes the words of whole calls and tasks, when the owner asks or their time is up.

A task keeps its number, state, evidence and cost. One that is unfinished, or whose result is still
owed, is left whole. The utterances go last, so whatever is cut short is found and finished later.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, takewhile

from ringback_runtime.approvals.approval import Approval
from ringback_runtime.calls.call import Call
from ringback_runtime.calls.transcript import History
from ringback_runtime.context import Context
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.memory.notebook import Page, Version, notebook_of
from ringback_runtime.memory.update_queue import PendingUpdate
from ringback_runtime.page.feed import forget_feed
from ringback_runtime.store.records import Record, Topic
from ringback_runtime.store.timers import Due, has_timer
from ringback_runtime.store.transaction import DamagedRecord, Transaction
from ringback_runtime.tasks.commit_message import CommitMessage, message_of
from ringback_runtime.tasks.diffs import forget_diff, texts_of_diff
from ringback_runtime.tasks.followings import forget_rounds
from ringback_runtime.tasks.report_links import revoke_links
from ringback_runtime.tasks.task import Report, Task
from ringback_runtime.tasks.transcript import forget_transcript, transcript_texts
from ringback_runtime.utterances import FORGOTTEN, Utterance, conversation_of

Match = Callable[[str], bool]

_DAY_SECONDS = 24 * 3600
_DELETED_AT_ONCE = 40
_FORGOTTEN_IN_A_ROUND = 20
_SWEEP_KEY = "daily"
_MESSAGE_NUMBER = re.compile(r"([0-9]{1,20}(?:\.[0-9]+)?)(?:-\w+)?")


class Leftover(Record):
    """Marks a forgotten task whose conversation has yet to be deleted from its machine's files."""

    kind = "leftover"
    wakes = (Topic.HOUSEKEEPING,)

    session: str | None

    def listings(self) -> dict[str, float]:
        return {"all": 0}


class Sweep(Record):
    """How far the daily sweep for spent records has got, and which links it has deleted."""

    kind = "sweep"

    key: str = _SWEEP_KEY
    done_at: float = 0
    last_kind: str = ""
    last_key: str | None = None
    unlinked_up_to: dict[str, float] = {}
    """For each chat, the highest id of a message whose `Link` was deleted. Ids rise with time."""


def sweep_of(tx: Transaction) -> Sweep:
    """Returns the one `Sweep` record, or a new one."""
    with suppress(DamagedRecord):
        return tx.get(Sweep, _SWEEP_KEY) or Sweep()
    return Sweep()


def note_link_gone(sweep: Sweep, key: str) -> None:
    """Notes that the `Link` with this key was deleted for its age."""
    chat, _, message = key.rpartition("/")
    if number := _MESSAGE_NUMBER.fullmatch(message):
        sweep.unlinked_up_to[chat] = max(float(number[1]), sweep.unlinked_up_to.get(chat, 0))


def may_have_lost_link(tx: Transaction, key: str) -> bool:
    """Returns whether the message with this link key is as old as one whose link was deleted."""
    chat, _, message = key.rpartition("/")
    number = _MESSAGE_NUMBER.fullmatch(message.rpartition(":")[2])  # Signal's can name an author.
    return bool(number and float(number[1]) <= sweep_of(tx).unlinked_up_to.get(chat, -1))


def forget(context: Context, conversations: Iterable[str]) -> dict[str, str]:
    """Erases the words of these calls and tasks, and returns any that were kept, with the reason.

    A task's reviews go with it, since they were given its words. The caller must then scrub the
    store.
    """
    view = context.read()
    with_reviews = (each for named in conversations for each in (named, *_reviews_of(view, named)))
    reasons = {each: _forget(context, each) for each in dict.fromkeys(with_reviews)}
    return {conversation: why for conversation, why in reasons.items() if why}


def forget_expired(context: Context) -> None:
    """Erases calls, tasks and lines of the page's chat that are past their retention period.

    Each round erases only a few conversations, and the next sweep goes on from there.
    """
    view, settings = context.read(), context.settings
    expired = chain(
        _last_spoken_before(view, "on_calls", settings.transcript_retention_days),
        _last_spoken_before(view, "in_tasks", settings.task_retention_days),
    )
    forgotten = (each for each in expired if _forget(context, each) is None)
    days = list(filter(None, (settings.transcript_retention_days, settings.task_retention_days)))
    had_lines = False
    if days:
        had_lines = forget_feed(context, before=view.now - min(days) * _DAY_SECONDS)
    if list(islice(forgotten, _FORGOTTEN_IN_A_ROUND)) or had_lines:
        context.store.scrub()


def conversations_with(view: Transaction, matches: Match) -> list[str]:
    """Returns the keys of the calls and tasks that hold any text that `matches`.

    It reads everything, unauthorised calls included, so only the terminal may use it.
    """
    said = [each for listing in ("on_calls", "in_tasks") for each in view.scan(Utterance, listing)]
    found = [each.conversation for each in said if matches(each.text)]
    for number in {each.task for each in said if each.task}:
        task = view.require(Task, str(number))
        enclosed = (each.text for origin in task.origins for each in origin.enclosures)
        passed_on = (each.text for followup in task.followups for each in followup.enclosures)
        texts = (task.note, *message_of(view, task.key).texts)
        work = chain(texts_of_diff(view, task.key), transcript_texts(view, task.key))
        if any(map(matches, chain(texts, enclosed, passed_on, work))):
            found.append(conversation_of(number))
    return list(dict.fromkeys(found))


def forget_lines(context: Context, matches: Match) -> None:
    """Removes matching lines from the memory, the project briefs and all their earlier versions."""

    def strike(page: Page) -> bool:
        """Removes a page's matching lines, and returns whether its text changed."""
        before = page.text
        page.text = "\n".join(line for line in before.splitlines() if not matches(line))
        page.learned = [line for line in page.learned if not matches(line)]
        return page.text != before

    def from_notebook(tx: Transaction) -> None:
        """Removes matching lines from the current memory and briefs."""
        notebook = notebook_of(tx)
        changed = [strike(page) for page in notebook.pages.values()]
        if any(changed):
            tx.put(notebook)

    def from_version(tx: Transaction, key: str) -> None:
        """Removes matching lines from one earlier version of a page."""
        if (version := tx.get(Version, key)) and strike(version.page):
            tx.put(version)

    context.transact(from_notebook)
    for version in list(context.read().scan(Version, "all")):
        context.transact(partial(from_version, key=version.key))


def _reviews_of(view: Transaction, conversation: str) -> list[str]:
    """Returns the conversations of the tasks that reviewed this one, if it is a task's."""
    said = next(view.scan(Utterance, conversation), None)
    reviews = view.require(Task, str(said.task)).reviews if said and said.task else []
    return list(map(conversation_of, reviews))


def _last_spoken_before(view: Transaction, listing: str, days: float | None) -> Iterator[str]:
    """Yields the conversations in a listing whose last utterance is more than `days` old."""
    if days is None:
        return
    cutoff = view.now - days * _DAY_SECONDS
    old = takewhile(lambda each: each.at < cutoff, view.scan(Utterance, listing))
    seen: set[str] = set()
    for conversation in (each.conversation for each in old if each.conversation not in seen):
        seen.add(conversation)
        latest = next(view.scan(Utterance, conversation, descending=True), None)
        if latest and latest.at < cutoff:
            yield conversation


def _forget(context: Context, conversation: str) -> str | None:
    """Erases one call's or task's words and files. Returns the reason if it must be kept."""
    if not (said := list(context.read().scan(Utterance, conversation))):
        return None
    keys = [each.key for each in said]
    if number := said[0].task:
        files = context.read().require(Task, str(number)).files
        if why_kept := context.transact(partial(_blank_task, key=str(number))):
            return why_kept
        for key in files:
            context.files.delete(key)
        forget_diff(context, str(number))
        forget_transcript(context, str(number))
    elif why_kept := context.transact(partial(_blank_call, key=conversation)):
        return why_kept
    for start in range(0, len(keys), _DELETED_AT_ONCE):
        context.transact(partial(_delete, keys=keys[start : start + _DELETED_AT_ONCE]))
    return None


def _blank_task(tx: Transaction, key: str) -> str | None:
    """Clears a task's text and report. Returns the reason if it must be kept."""
    task = tx.require(Task, key)
    if task.is_unfinished:
        return f"it is {task.state}"
    if has_timer(tx, Due.RESUME, key):
        return "it is waiting to resume"
    if tx.get(Notice, task.result_notice):
        return "you have yet to hear or read its result"
    if task.session or not tx.get(Leftover, key):
        tx.put(Leftover(key=key, session=None if task.shares_session else task.session))
    if task.origin:
        task.origin.enclosures, task.origin.files = [], []
    if task.review and task.review.findings:
        for finding in task.review.findings:
            finding.text = FORGOTTEN
    task.description, task.summary, task.note, task.followups = FORGOTTEN, FORGOTTEN, "", []
    task.session, task.session_usd, task.shares_session, task.forked_from = None, 0, False, None
    tx.put(task)
    tx.delete(Report, key)
    tx.delete(CommitMessage, key)
    revoke_links(tx, key)
    forget_rounds(tx, task)
    return None


def _blank_call(tx: Transaction, key: str) -> str | None:
    """Clears the text in a call's records. Returns the reason if it must be kept.

    The `Call` record itself stays, or a replay of its first request would open a new call.
    """
    call = tx.require(Call, key)
    if call.state != "ended" or (call.thinking_until or 0) > tx.now:
        return "it is still going on"
    owed = (each for about in ("reminder", "unmet") for each in tx.scan(Notice, about))
    if any(key in (each.asked_on, each.subject) for each in owed):
        return "a call about it is still owed"
    call.request, call.playback.script, call.prompt = "", [], None
    tx.put(call)
    tx.delete(History, key)
    tx.delete(PendingUpdate, key)
    return None


def _delete(tx: Transaction, keys: list[str]) -> None:
    """Deletes utterances, and the copy of their words in any approval that they answered."""
    for key in keys:
        if (said := tx.get(Utterance, key)) and said.approval:
            tx.put(tx.require(Approval, said.approval).model_copy(update={"reason": ""}))
        tx.delete(Utterance, key)

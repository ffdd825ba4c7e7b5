"""Acts on a message that is a usual short phrase, or only courtesy.

A phrase runs the command that it means. Where the phrase or its task is in doubt, anything that
would discard or publish is only offered. Neither a phrase nor courtesy ever answers a request.
"""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile

from ringback_runtime.access.trust import Trust
from ringback_runtime.actions.scope import projects_for, task_for, tasks_for
from ringback_runtime.approvals.approval import Approval, asked_in_turn
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.chat import offers
from ringback_runtime.chat.batches.collect import open_batch
from ringback_runtime.chat.commands.command import Use
from ringback_runtime.chat.commands.table import COMMANDS, is_command, redirects
from ringback_runtime.chat.commands.tasks import stop_all
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.phrases import Phrase, read_courtesy, read_phrase
from ringback_runtime.chat.readings import queue as readings
from ringback_runtime.chat.words import is_marked, take_word
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.fuzzy_names import letters_of
from ringback_runtime.tasks.machines import agent_names
from ringback_runtime.tasks.task import Report, State, Task
from ringback_runtime.text.styles import unstyled

_ACTIONS = {
    "stop": "cancel_task",
    "undo": "undo_task",
    "keep": "keep_changes",
    "pr": "open_pull_request",
    "merge": "merge_pull_request",
}
"""The action of each command that discards or publishes."""

_ABOUT_A_TASK = (*_ACTIONS, "status", "diff")
_REDIRECTING = ("new", "project")
_ABOUT_A_REVIEW = ("review", "findings")
_IN_GROUPS = ("stop", "status", "tasks", *_ABOUT_A_REVIEW)

_MOST_OFFERED = 4
_ENDING = 600
_TO_A_TASK = re.compile(r"(?i)task\s+#?\d+:")
_ASKS = re.compile(
    r"(?i)[?\uff1f\u061f](?!\w)|\b(?:if you(?:'d| would)? (?:like|want|prefer|agree)|say the word"
    r"|let me know(?![^.]*\b(?:anything|questions?|further|else)\b)"
    r"|(?:please|you) confirm|your (?:go-ahead|approval))\b"
)
_DECLINES = re.compile(r"(?i)\b(?:no,? thank|bye|that(?:['\u2019]?s| is) all)")
_VERBS = re.compile(r"(?i)\b(?:keep|undo|revert|roll|discard|apply|accept|back)\b")


def is_alone(dialogue: Dialogue, incoming: Incoming) -> bool:
    """Returns whether a message is only the sender's own words, which Ringback may interpret."""
    if incoming.attachments or incoming.has_forward or incoming.is_tap or is_marked(incoming.text):
        return False
    return dialogue.desk_session(incoming.reply_to) is None


def continues_another(dialogue: Dialogue) -> bool:
    """Returns whether the sender's message goes with a file, a forward or a paste just before."""
    batch = open_batch(dialogue)
    return batch is not None and not batch.awaits_project and batch.due_at > dialogue.tx.now


def phrase_in(dialogue: Dialogue, incoming: Incoming) -> Phrase | None:
    """Returns the phrase that a message is, unless it is an exact command or is for an agent.

    A lone "undo", "keep" or "pr" counts as a phrase, since it is no clearer than "undo that".
    """
    if not is_alone(dialogue, incoming):
        return None
    word, rest = take_word(incoming.text)
    if word in ("undo", "keep", "pr") and not rest:
        phrase: Phrase | None = Phrase((word,), is_sure=True)
    elif is_command(incoming) and not redirects(incoming):  # "Task 3 status" is a phrase.
        return None
    else:
        projects = partial(projects_for, dialogue.tx, dialogue.caller)
        phrase = read_phrase(unstyled(incoming.text), projects, partial(agent_names, dialogue.tx))
    if phrase is None or (phrase.commands != ("stop",) and continues_another(dialogue)):
        return None
    if _TO_A_TASK.match(incoming.text):  # What follows the colon is usually for the agent.
        phrase = replace(phrase, is_sure=False)
    usable = _ACTIONS if not phrase.is_sure else COMMANDS
    allowed = [each for each in phrase.commands if each in usable]
    if dialogue.place.is_group:  # There, "undo that" can only be for the agent.
        allowed = [each for each in allowed if each in _IN_GROUPS]
    return replace(phrase, commands=tuple(allowed)) if allowed else None


def skips_backlog(dialogue: Dialogue, incoming: Incoming) -> bool:
    """Returns whether a message is a sure phrase that need not wait behind voice notes."""
    phrase = phrase_in(dialogue, incoming)
    return phrase is not None and phrase.is_sure and phrase.commands[0] not in _REDIRECTING


def obey_phrase(dialogue: Dialogue, incoming: Incoming, replied_task: int | None) -> bool:
    """Runs or offers the command that a phrase means, and returns False if the message is work."""
    if (phrase := phrase_in(dialogue, incoming)) is None:
        return False
    name, use = phrase.commands[0], Use(dialogue, replace(incoming, text=""), replied_task)
    if phrase.is_sure and phrase.is_for_all:
        stop_all(use)
        return True
    if name in _ABOUT_A_REVIEW:
        return _obey_about_review(use, phrase, incoming.text)
    if name not in _ABOUT_A_TASK:
        if name in _REDIRECTING:
            readings.release(dialogue)
        _run(use, name, phrase.project or "".join(map(str, phrase.numbers)))
        return True
    tasks = _tasks_meant(dialogue, phrase, replied_task)
    is_named = bool(phrase.numbers or phrase.project)
    if is_named and not tasks:
        return False
    if name in _ACTIONS and _is_a_guess(dialogue, phrase, tasks, incoming.text):
        return _offer(dialogue, incoming, replied_task, phrase, tasks)
    if tasks and (is_named or name not in _ACTIONS):
        for task in tasks[: len(phrase.numbers) or 1]:
            _run(use, name, task.key)
    else:
        _run(use, name, "")
    return True


def _obey_about_review(use: Use, phrase: Phrase, text: str) -> bool:
    """Starts a review or sends its findings back, and returns False if the message is work.

    "Review it" is work if the task has no change, as is "send the findings" if it has no review.
    """
    name, tasks = phrase.commands[0], _tasks_meant(use.dialogue, phrase, use.replied_task)
    if not tasks or (phrase.project and not phrase.says_task):
        return False
    if len(phrase.numbers) > 1:
        raise RingbackError("name one task at a time")
    task = tasks[0]
    if name == "findings":
        is_meant = bool(task.review or task.reviews)
    else:
        is_plain = phrase.says_task or phrase.agent or "opinion" in text.casefold()
        is_meant = bool(is_plain or task.review or task.has_changes)
    if is_meant:
        _run(use, name, f"{task.key} {phrase.agent or ''}".strip())
    return is_meant


def _run(use: Use, command: str, argument: str) -> None:
    COMMANDS[command].run(replace(use, incoming=replace(use.incoming, text=argument)))


def answer_courtesy(dialogue: Dialogue, incoming: Incoming, replied_task: int | None) -> bool:
    """Gives a reaction to a message that is only polite, and returns whether it was that.

    "Ok" is not, when the agent has asked something.
    """
    if incoming.attachments or incoming.has_forward or not (kind := read_courtesy(incoming.text)):
        return False
    if continues_another(dialogue):
        return False
    if kind == "assent":
        if _awaits_answer(dialogue, incoming, replied_task):
            return False
        is_owner = dialogue.caller.trust is Trust.PAIRED
        if is_owner and next(dialogue.tx.scan(Approval, "pending"), None):
            dialogue.say('That answers no request, and one is waiting. Send "approvals" to see it.')
            return True
    dialogue.reaction = "thumbs_up"
    if not (incoming.receipt or incoming.is_spoken):  # The page has no reactions.
        dialogue.say("\N{THUMBS UP SIGN}")
    return True


def _tasks_meant(dialogue: Dialogue, phrase: Phrase, replied_task: int | None) -> list[Task]:
    """Returns the tasks that a phrase may be about, the likeliest first."""
    tx, caller, focus = dialogue.tx, dialogue.caller, dialogue.focus
    if len(phrase.numbers) > _MOST_OFFERED:
        raise RingbackError(f"name up to {_MOST_OFFERED} tasks at a time")
    if phrase.numbers:
        if phrase.says_task:
            return [task_for(tx, caller, each) for each in phrase.numbers]
        return _known(dialogue, *phrase.numbers)
    if phrase.project is None:
        newest = next(tasks_for(tx, caller, "all", descending=True), None)
        latest = newest.id if newest and (phrase.says_last or not focus.task) else None
        if replied_task:
            return _known(dialogue, replied_task)
        ended = (t.id for t in _ended_meanwhile(dialogue) if _is_possible_for_any(phrase, [t]))
        first = latest if phrase.says_last else focus.mentioned
        return _known(dialogue, first, focus.task, latest, *ended)
    there = [
        t for t in tasks_for(tx, caller, "all", descending=True) if t.project == phrase.project
    ]
    if not there and phrase.says_task:
        raise RingbackError(f"there is no task in {phrase.project}")
    there.sort(key=lambda task: (task.id != replied_task, task.id != focus.task))
    unfinished = [task for task in there if task.is_unfinished]
    return unfinished if unfinished and phrase.commands[0] in ("stop", "status") else there[:1]


def _ended_meanwhile(dialogue: Dialogue) -> list[Task]:
    """Returns the tasks whose results have come to this chat since it wrote to its current one."""
    others = _known(dialogue, *dialogue.focus.left_running)
    for current in _known(dialogue, dialogue.focus.task):
        written_at = max([current.created_at, *(each.at for each in current.followups)])
        newest = tasks_for(dialogue.tx, dialogue.caller, "all", descending=True)
        others += [t for t in takewhile(partial(_is_after, written_at), newest) if t.schedule]
    return [task for task in others if task.chat == dialogue.place and not task.is_unfinished]


def _is_after(moment: float, task: Task) -> bool:
    return task.created_at > moment


def _known(dialogue: Dialogue, *numbers: int | None) -> list[Task]:
    """Returns those of the numbered tasks that the sender may see, each once."""
    found = []
    for number in dict.fromkeys(filter(None, numbers)):
        with suppress(RingbackError):
            found.append(task_for(dialogue.tx, dialogue.caller, number))
    return found


def _is_a_guess(dialogue: Dialogue, phrase: Phrase, tasks: list[Task], text: str) -> bool:
    """Returns whether there is doubt about what a phrase means, or about which task it is for."""
    is_stop = phrase.commands == ("stop",)
    has_choice = len(tasks) > 1 and not (is_stop and phrase.numbers)
    if not phrase.is_sure or (has_choice and _is_possible_for_any(phrase, tasks)):
        return True
    if phrase.project and not (is_stop or phrase.says_task or tasks[0].id == dialogue.focus.task):
        return True  # In "revert the changes in docs", that may be a folder.
    return bool(tasks) and not phrase.says_task and _may_be_an_answer(dialogue, tasks[0], text)


def _is_possible_for_any(phrase: Phrase, tasks: list[Task]) -> bool:
    """Returns whether any of the tasks is in a state that the phrase's commands apply to."""
    return any(_applies(name, task) for name in phrase.commands for task in tasks)


def _applies(command: str, task: Task) -> bool:
    """Returns whether a task has something to stop, or changes to undo, keep or publish."""
    if command == "stop":
        return task.is_unfinished
    if command == "merge":
        return not task.is_unfinished and getattr(task.pull_request, "state", "") == "open"
    done_already = ("none", "undone", "kept") if command == "keep" else ("none", "undone")
    return not task.is_unfinished and task.standing not in done_already


def _may_be_an_answer(dialogue: Dialogue, task: Task, text: str) -> bool:
    """Returns whether the task's agent has asked something that the message's words would answer.

    After "Shall I keep the old parser?", "keep it" is not about the task's changes.
    """
    if task.approval:
        options = asked_in_turn(dialogue.tx, task.approval)[-1].request.names
        return letters_of(text) in map(letters_of, options)
    verbs = {verb.lower() for verb in _VERBS.findall(text)}
    sentences = re.split(r"(?<=[.!?])\s", _last_words(dialogue, task))
    asked = " ".join(filter(_ASKS.search, sentences)).lower()
    return not verbs.isdisjoint(_VERBS.findall(asked))


def _offer(
    dialogue: Dialogue,
    incoming: Incoming,
    replied_task: int | None,
    phrase: Phrase,
    tasks: list[Task],
) -> bool:
    """Offers each action that a guess could mean, and returns False if none is possible."""
    options = []
    for task in tasks[:_MOST_OFFERED]:
        names = [each for each in phrase.commands if _applies(each, task)]
        for name in ["merge"] if "merge" in names else names:
            with suppress(RingbackError):
                options.append(offers.option_for(dialogue, _ACTIONS[name], {"task_id": task.id}))
    if options:
        offers.ask(dialogue, incoming, replied_task, options)
    return bool(options)


def _awaits_answer(dialogue: Dialogue, incoming: Incoming, replied_task: int | None) -> bool:
    """Returns whether the agent that a message would reach may be waiting to be told "ok"."""
    if dialogue.desk_session(incoming.reply_to):
        return True
    for task in _known(dialogue, replied_task or dialogue.focus.task):
        # A run that has been followed up may have asked in an answer that is not stored.
        may_have_asked = task.state is State.RUNNING and bool(task.followups)
        if may_have_asked or task.state in (State.WAITING, State.INTERRUPTED):
            return True
        has_asked = bool(_ASKS.search(_last_words(dialogue, task)))
        return has_asked and not _DECLINES.search(incoming.text)
    return False


def _last_words(dialogue: Dialogue, task: Task) -> str:
    """Returns the end of what a finished task's agent wrote, which is where it asks things."""
    if task.state is not State.DONE:
        return ""
    report = dialogue.tx.get(Report, task.key)
    return f"{task.summary}\n{report.text[-_ENDING:] if report else ''}"

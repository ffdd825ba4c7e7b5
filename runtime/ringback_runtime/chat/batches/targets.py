"""Decides which task or project a message is for, and asks its sender where that is in doubt.

A name in the message wins over the chat's current task. An answer settles one batch, and never
ties the chat. A group is told of no project but its own.
"""

import re
from dataclasses import dataclass, field

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.actions.scope import projects_for, task_for
from ringback_runtime.channels.chat import Button, Incoming
from ringback_runtime.chat.batches.batch import Batch, Target
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.words import as_number
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.fuzzy_names import (
    WORD,
    is_close,
    is_other_version,
    sounds_like,
    spelt_as,
)
from ringback_runtime.tasks.mentions import Mention, mentions_in
from ringback_runtime.tasks.plainness import Plainness
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import as_sentence, shortened

_PATIENCE_SECONDS = 3600
_MOST_BUTTONS = 10
_LONGEST_LABEL = 40
_LONGEST_ANSWER = 100
_TAG_LENGTH = 4
_AN_ANSWER = re.compile(
    r"(?:(?:yes|no|oh|sorry|it's|that's|i meant?|use|do it|(?:in|for)(?: project)?|the)\W+)*"
    r"(.+?)(?:\W+(?:project|repo|one|please|thanks))*\W*"
)
_YES = ("yes", "y", "yeah", "yep")
_NOWHERE = re.compile(
    r"(?:(?:no|oh|actually|just) )*(?:no|n|nope|neither|none|never ?mind|nvm"
    r"|(?:forget|drop) (?:it|that))(?: of (?:them|those|these))?(?: thanks)?"
)
_HERE = re.compile(r"here|this|(?:this|same|current)(?: task)?")
_PLACES = {"first": 0, "1st": 0, "second": 1, "2nd": 1, "third": 2, "3rd": 2, "last": -1}
_DROP = 0


@dataclass(frozen=True)
class Route:
    """What a message says of where it goes. With neither a target nor choices, it says nothing."""

    target: Target | None = None
    choices: list[Target] = field(default_factory=list)
    doubt: str = ""
    is_leading: bool = False
    """Whether the message opens with the name."""
    rest: str = ""
    """The start of what follows the name."""


def target_of(dialogue: Dialogue, task: int | None, project: str | None = None) -> Target:
    """Returns the target for a task or, with none, for a new task in the project or the chat's."""
    found = dialogue.tx.get(Task, str(task)) if task else None
    if found:
        return Target(task=found.id, project=found.project)
    return Target(project=project or dialogue.defaults.project)


def route_of(dialogue: Dialogue, incoming: Incoming, here: Target, *, to_tasks: bool) -> Route:
    """Reads where a message goes. `here` is where it would go if it named nowhere."""
    projects = projects_for(dialogue.tx, dialogue.caller)
    if here.project is None and len(projects) == 1:
        here = Target(project=projects[0])
    mentions = mentions_in(incoming.text, projects, is_spoken=incoming.is_spoken)
    mentions = [each for each in mentions if _counts(dialogue, each, here, to_tasks=to_tasks)]
    if not mentions:
        return Route()
    first = mentions[0]
    if first.plainness >= Plainness.PLAIN:
        mentions = [each for each in mentions if each.plainness == first.plainness]
    named = _distinct([_target(dialogue, each, here) for each in mentions])
    doubt = next(filter(None, (_doubt(dialogue, each) for each in mentions)), "")
    is_leading = first.plainness is Plainness.LEADING
    if dialogue.place.is_group and first.task is None and named != [here]:
        return Route(None, [here], "That may be meant for somewhere else.", is_leading)
    if len(named) == 1 and not doubt and first.plainness >= Plainness.PLAIN:
        return Route(named[0], is_leading=is_leading, rest=first.rest)
    if named == [here] and not doubt:
        return Route()
    if not doubt and first.plainness >= Plainness.PLAIN:
        doubt = "A message can go to only one place."
    others = [Target(project=name) for name in projects] if here.project is None else [here]
    return Route(None, _distinct([*named, *others]), doubt, is_leading)


def _counts(dialogue: Dialogue, mention: Mention, here: Target, *, to_tasks: bool) -> bool:
    """Returns whether a name could change where the message goes."""
    if mention.task is not None:
        is_leading = mention.plainness is Plainness.LEADING
        return to_tasks and (is_leading or not _doubt(dialogue, mention))
    if dialogue.place.is_group:  # A question about any less would hint at the owner's projects.
        return mention.plainness >= Plainness.PLAIN and not mention.written
    if mention.written and mention.project and mention.project == here.project:
        return is_other_version(mention.written, mention.project)
    return True


def _target(dialogue: Dialogue, mention: Mention, here: Target) -> Target | None:
    """Returns where a name leads, if anywhere. The present task's project leads to that task."""
    if mention.task is not None:
        return None if _doubt(dialogue, mention) else target_of(dialogue, mention.task)
    if mention.project is None:
        return None
    return here if mention.project == here.project else Target(project=mention.project)


def _doubt(dialogue: Dialogue, mention: Mention) -> str:
    """Returns a sentence on what is wrong with a name, or nothing if it is right."""
    if mention.task is None:
        return f"I have no project called {mention.written}." if mention.written else ""
    try:
        task_for(dialogue.tx, dialogue.caller, mention.task)
    except RingbackError as error:
        return as_sentence(error)
    return ""


def _distinct(targets: list[Target | None]) -> list[Target]:
    return list({(each.task, each.project): each for each in targets if each}.values())


def pending_batches(dialogue: Dialogue) -> list[Batch]:
    """Returns the sender's batches that have yet to be handed over, oldest first."""
    tx, focus, sender = dialogue.tx, dialogue.focus, dialogue.origin.sender
    keys = dict.fromkeys([*focus.pending, *filter(None, [focus.batches.get(sender)])])
    batches = filter(None, (tx.get(Batch, key) for key in keys))
    return [b for b in batches if b.origin.sender == sender and not is_void(tx, b.origin.at)]


def ask_if_in_doubt(dialogue: Dialogue, batch: Batch) -> bool:
    """Asks the sender where a batch goes, if that is not settled, and returns whether it did.

    The batch is kept for an hour, and it raises if that passes with no answer.
    """
    if not (choices := _choices(dialogue, batch)):
        return False
    if batch.awaits_project:
        raise RingbackError("you did not say which project")
    batch.choices = choices
    await_answer(dialogue, batch)
    labels = [_label(each) for each in choices]
    answers = list(enumerate(labels, start=1))
    if len(choices) == 1:
        question, answers = f"Is that for {labels[0]}?", [*answers, (_DROP, "No, drop it")]
    elif any(each.task for each in choices):
        question = f"Is that for {', '.join(labels[:-1])} or {labels[-1]}?"
    else:
        question = f"Which project is that for: {', '.join(labels)}?"
    tag = batch.key[-_TAG_LENGTH:]
    buttons = [
        Button(label=shortened(label, _LONGEST_LABEL), says=f"/project {number} for:{tag}")
        for number, label in answers[:_MOST_BUTTONS]
    ]
    held = f"That covers {len(batch.said)} messages." if len(batch.said) > 1 else ""
    dialogue.say(" ".join(filter(None, (batch.doubt, question, held))), buttons=buttons)
    return True


def await_answer(dialogue: Dialogue, batch: Batch) -> None:
    """Keeps a batch whose sender has been asked where it goes."""
    batch.awaits_project, batch.due_at = True, dialogue.tx.now + _PATIENCE_SECONDS
    dialogue.tx.put(batch)


def take_answer(dialogue: Dialogue, text: str, *, is_spoken: bool = False) -> bool:
    """Takes a whole message as the answer to the sender's latest question of where, if it is one.

    It may be a name, a place in the list, or words that drop the message. One that settles
    nothing, such as a misspelt name, has the question asked again and is kept from the agent.
    """
    if len(text) > _LONGEST_ANSWER:
        return False
    batch = next((b for b in reversed(pending_batches(dialogue)) if b.awaits_project), None)
    if batch is None:
        return False
    choices, words = _choices(dialogue, batch), " ".join(WORD.findall(text.casefold()))
    bare, names = _bare(text), [each.project or "" for each in choices]
    is_latest = dialogue.focus.batches.get(dialogue.origin.sender) == batch.key
    if target := _named_in_answer(dialogue, text, choices, is_spoken=is_spoken):
        settle(dialogue, batch, target)
    elif not is_latest:
        return False
    elif target := _pointed_at(dialogue, bare, choices):
        settle(dialogue, batch, target)
    elif _NOWHERE.fullmatch(words):
        _choose(dialogue, batch, _DROP)
    elif bare in _YES or as_number(text) is not None or _HERE.fullmatch(bare):
        _ask_again(dialogue, batch, "That does not say which.")
    elif any(is_other_version(bare, n) or (" " not in bare and is_close(bare, n)) for n in names):
        _ask_again(dialogue, batch, f"I have no project called {bare}.")
    else:
        return False
    return True


def _pointed_at(dialogue: Dialogue, answer: str, choices: list[Target]) -> Target | None:
    """Returns the choice that an answer such as "2", "first", "here" or "yes" means."""
    if _HERE.fullmatch(answer):
        here = target_of(dialogue, dialogue.focus.task)
        return here if here in choices else None
    if answer in _YES:
        return choices[0] if len(choices) == 1 else None
    place = number - 1 if (number := as_number(answer)) else _PLACES.get(answer)
    return choices[place] if place is not None and place < len(choices) else None


def _ask_again(dialogue: Dialogue, batch: Batch, why: str) -> None:
    batch.doubt, batch.awaits_project, batch.due_at = why, False, dialogue.tx.now
    dialogue.tx.put(batch)


def _bare(answer: str) -> str:
    """Returns an answer in lower case, without the words that may be said around a name."""
    return found[1] if (found := _AN_ANSWER.fullmatch(answer.casefold())) else answer


def take_tap(dialogue: Dialogue, text: str) -> bool:
    """Takes what one of a question's buttons says after `/project`, and returns whether it is."""
    if (found := re.fullmatch(rf"([0-9]{{1,3}}) for:(\w{{{_TAG_LENGTH}}})", text)) is None:
        return False
    batch = next((b for b in pending_batches(dialogue) if b.key.endswith(found[2])), None)
    if batch is None or int(found[1]) > len(batch.choices) or not batch.choices:
        raise RingbackError("that question is no longer waiting for an answer from you")
    _choose(dialogue, batch, int(found[1]))
    return True


def settle(dialogue: Dialogue, batch: Batch, target: Target) -> None:
    """Sends a batch where its sender has now said, and has their next message follow it."""
    batch.aim_at(target)
    batch.is_addressed, batch.due_at = True, dialogue.tx.now
    dialogue.tx.put(batch)
    dialogue.focus.batches[dialogue.origin.sender] = batch.key
    dialogue.save()


def _choose(dialogue: Dialogue, batch: Batch, number: int) -> None:
    if number == _DROP:
        dialogue.tx.delete(Batch, batch.key)
        dialogue.say("I dropped that message.")
    else:
        settle(dialogue, batch, batch.choices[number - 1])


def _choices(dialogue: Dialogue, batch: Batch) -> list[Target]:
    """Returns what the sender has to choose from, or nothing if the batch can go as it is."""
    if batch.choices or batch.task or batch.project or batch.desk_session:
        return batch.choices
    projects = projects_for(dialogue.tx, dialogue.caller)
    return [Target(project=name) for name in projects] if len(projects) > 1 else []


def _named_in_answer(
    dialogue: Dialogue, text: str, choices: list[Target], *, is_spoken: bool
) -> Target | None:
    """Returns the choice, or else the project, that is all that a message names."""
    offered = {_label(each): each for each in choices}
    offered |= {f"task {each.task}": each for each in choices if each.task}
    projects = [] if dialogue.place.is_group else projects_for(dialogue.tx, dialogue.caller)
    for each in (*choices, *(Target(project=name) for name in projects)):
        offered.setdefault(each.project or "", each)
    bare = _bare(text)
    names = spelt_as(text, offered) or spelt_as(bare, offered)
    names = names or [name for name in offered if is_spoken and sounds_like(bare, name)]
    return offered[names[0]] if len(names) == 1 else None


def _label(target: Target) -> str:
    return f"task {target.task} in {target.project}" if target.task else str(target.project)

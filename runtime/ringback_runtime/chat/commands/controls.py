"""The chat commands that change a task's model, plan mode, context and agent."""

import re
from dataclasses import replace

from ringback_runtime.actions.scope import task_for
from ringback_runtime.chat.batches.collect import add_to_batch, open_batch
from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.chat.words import as_number, take_word
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import (
    DEFAULT_MODEL,
    KNOWN_ACP_AGENTS,
    NATIVE_AGENTS,
    PLAIN_NAME,
)
from ringback_runtime.tasks.controls import model_in_words

_A_MODEL = r"(?!(it|this|that|them|these|those|everything)\W*$)\S*"
_PLAN_FIRST = re.compile(r"(?:[/!]plan:?|plan:)\s+(.*)", re.I | re.S)


def _model(use: Use) -> None:
    """Runs `model`, which shows or sets the model of the chat's task, or else of its next."""
    dialogue, name, task_id = use.dialogue, use.incoming.text.rstrip(".!"), _task_meant(use)
    if name.isalpha():
        name = name.lower()  # A phone or a transcript may give "Opus".
    if not name:
        task = task_for(dialogue.tx, dialogue.caller, task_id) if task_id else None
        model = task.model if task else dialogue.focus.next_model or dialogue.defaults.model
        whose = f"Task {task.id}" if task else "A new task"
        dialogue.say(f"{whose} uses {model_in_words(model)}.", task=task_id)
    elif not re.fullmatch(PLAIN_NAME, name):
        raise RingbackError(f'a model\'s name is one word, such as opus or "{DEFAULT_MODEL}"')
    elif task_id:
        changed = dialogue.perform("change_model", task_id=task_id, model=name)
        dialogue.say(changed.words, task=task_id)
    elif dialogue.caller.project:
        raise RingbackError("only a paired sender can change the model")
    else:
        dialogue.focus.next_model = name
        dialogue.save()
        dialogue.say(f"The next new task that you ask for here will use {model_in_words(name)}.")


def _plan(use: Use) -> None:
    """Runs `plan`, which sets plan mode for the chat's task or its next, and sends any words."""
    text = use.incoming.text
    is_off = text.casefold().rstrip(".") == "off"
    if not is_off and (text or use.incoming.attachments):
        add_to_batch(use.dialogue, use.incoming, use.replied_task)
        use = replace(use, replied_task=None)  # The words may have named another place.
    _set_plan_mode(use, is_on=not is_off)


def send_on(use: Use, text: str, task: int | None = None) -> None:
    """Passes on the words after `new` or `task N`, which may themselves start with `plan:`."""
    plan = _PLAN_FIRST.fullmatch(text)
    incoming = replace(use.incoming, text=plan[1] if plan else text)
    add_to_batch(use.dialogue, incoming, task, reads="nothing" if task else "projects")
    if plan:
        _set_plan_mode(replace(use, replied_task=None), is_on=True)


def _set_plan_mode(use: Use, *, is_on: bool) -> None:
    dialogue = use.dialogue
    if task_id := _task_meant(use):
        dialogue.say(
            dialogue.perform("set_plan_mode", task_id=task_id, on=is_on).words, task=task_id
        )
        return
    if batch := open_batch(dialogue):
        batch.plans = is_on
        dialogue.tx.put(batch)
    dialogue.focus.next_plans = is_on and batch is None
    dialogue.save()
    how = "changes nothing until a plan is approved" if is_on else "needs no plan"
    dialogue.say(f"The next new task that you ask for here {how}.")


def _compact(use: Use) -> None:
    """Runs `compact`, which has the task's agent summarise its conversation."""
    if (task_id := _task_meant(use)) is None:
        raise RingbackError('there is no conversation here to compact; "task N" turns to one')
    result = use.dialogue.perform("compact_task", task_id=task_id, focus=use.incoming.text)
    use.dialogue.say(result.words, task=task_id)


def _switch(use: Use) -> None:
    """Runs `/switch [N] AGENT`, which has another agent carry on a task at a usage limit."""
    first, rest = take_word(use.incoming.text)
    number = as_number(first)
    if not (agent := (rest if number else use.incoming.text).removeprefix("to ")):
        raise RingbackError('name the agent, as in "/switch 3 codex"')
    result = use.dialogue.perform("switch_agent", task_id=number or _task_meant(use), agent=agent)
    use.dialogue.say(result.words, task=result.data["task_id"])


def _task_meant(use: Use) -> int | None:
    """Returns the task that is replied to, just written to or current, or None for a new one."""
    batch = open_batch(use.dialogue)
    if use.dialogue.desk_session(use.incoming.reply_to) or (batch and batch.desk_session):
        raise RingbackError("take that session over first, and then send this again")
    return use.replied_task or (batch.task if batch else use.dialogue.focus.task)


COMMANDS = {
    "model": Command(_model, "model [NAME]", "changes the task's model", _A_MODEL),
    "plan": Command(
        _plan,
        "plan[: TEXT]",
        'has the task change nothing until you approve its plan; "plan off" ends that',
        r"(off\.?)?",
        takes_colon=True,
    ),
    "compact": Command(_compact, "/compact [FOCUS]", "shortens the task's conversation"),
    "switch": Command(
        _switch,
        "switch N AGENT",
        "has another agent carry on, at a usage limit",
        rf"#?\d+ (to )?({'|'.join((*NATIVE_AGENTS, *KNOWN_ACP_AGENTS))})",
        in_groups=False,
    ),
}

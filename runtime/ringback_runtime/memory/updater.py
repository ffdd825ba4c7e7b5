"""Has a model, with no tools, say what a conversation adds to the memory."""

import json
import logging
from functools import partial

from pydantic import BaseModel, ConfigDict, ValidationError

from ringback_runtime.access.lockdown import is_void
from ringback_runtime.access.senders import caller_for
from ringback_runtime.context import Context
from ringback_runtime.memory import notebook
from ringback_runtime.memory.notebook import MEMORY, notebook_of
from ringback_runtime.memory.update_queue import Lesson
from ringback_runtime.model.client import ModelUnavailable, model_client, model_options, prompt
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import shortened
from ringback_runtime.utterances import Utterance

log = logging.getLogger(__name__)

_RETRY_SECONDS = (120, 900, 3600, 6 * 3600)
_MOST_FACTS, _LONGEST_FACT = 10, 200
_LONGEST_UTTERANCE, _LONGEST_CONVERSATION = 2000, 40_000


class Update(BaseModel):
    model_config = ConfigDict(extra="forbid")

    add: list[str]
    remove: list[str]


def learn_due(context: Context) -> float | None:
    """Learns from every lesson that is due, and returns when the next one is."""
    while due := next(context.read().scan(Lesson, "pending"), None):
        if due.due_at > context.clock.time():
            return due.due_at
        if lesson := context.transact(partial(_take, key=due.key)):
            try:
                update = _ask_model(context.read(), lesson)
            except (ModelUnavailable, ValidationError) as error:
                why = error if isinstance(error, ModelUnavailable) else "the answer made no sense"
                log.warning("the memory was not updated, and will be tried again: %s", why)
            else:
                context.transact(partial(_apply, lesson=lesson, update=update))
    return None


def _take(tx: Transaction, key: str) -> Lesson | None:
    """Putting it off is both the lease and the retry."""
    lesson = tx.get(Lesson, key)
    if lesson is None or lesson.due_at > tx.now:
        return None
    if lesson.attempts >= len(_RETRY_SECONDS) or not _may_teach(tx, lesson):
        tx.delete(Lesson, key)
        return None
    lesson.due_at, lesson.attempts = tx.now + _RETRY_SECONDS[lesson.attempts], lesson.attempts + 1
    tx.put(lesson)
    return lesson


def _may_teach(tx: Transaction, lesson: Lesson) -> bool:
    """A sender who has since been revoked, or shut out by a lockdown, may have been a thief."""
    is_admitted = lesson.origin is None or caller_for(tx, lesson.origin) is not None
    is_wanted = tx.settings.learns_from_conversations
    return is_wanted and is_admitted and not is_void(tx, lesson.begun_at)


def _ask_model(view: Transaction, lesson: Lesson) -> Update:
    said = filter(None, (view.get(Utterance, key) for key in lesson.utterances))
    words = "\n".join(shortened(each.text, _LONGEST_UTTERANCE) for each in said)
    if not words:
        return Update(add=[], remove=[])
    page = notebook_of(view).page(MEMORY)
    given = {
        "memory": page.text,
        "lines_you_may_remove": page.learned,
        "owner_said": words[-_LONGEST_CONVERSATION:],
    }
    options = model_options(view.settings)
    options["output_config"]["format"] = {
        "type": "json_schema",
        "schema": Update.model_json_schema(),
    }
    with (
        model_client(view.settings) as client,
        client.messages.stream(
            **options,
            max_tokens=4096,
            system=prompt("memory"),
            messages=[{"role": "user", "content": json.dumps(given, ensure_ascii=False)}],
        ) as stream,
    ):
        return Update.model_validate_json("".join(stream.text_stream))


def _apply(tx: Transaction, lesson: Lesson, update: Update) -> None:
    if (current := tx.get(Lesson, lesson.key)) is None:  # It was forgotten meanwhile.
        return
    if _may_teach(tx, lesson):
        facts = filter(None, (_one_line(tx.redact(fact)) for fact in update.add[:_MOST_FACTS]))
        notebook.learn(tx, add=[f"- {fact}" for fact in facts], remove=update.remove)
    current.utterances = [key for key in current.utterances if key not in lesson.utterances]
    current.attempts = 0
    if current.utterances:
        tx.put(current)
    else:
        tx.delete(Lesson, lesson.key)


def _one_line(fact: str) -> str:
    return shortened(visible(" ".join(fact.split())).removeprefix("- "), _LONGEST_FACT)

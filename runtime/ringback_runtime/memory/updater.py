"""Updates the memory by asking a model, which has no tools, what a conversation adds to it."""

import json
import logging
from functools import partial

from pydantic import BaseModel, ConfigDict, ValidationError

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.access.senders import caller_for
from ringback_runtime.context import Context
from ringback_runtime.memory import notebook
from ringback_runtime.memory.notebook import MEMORY, notebook_of
from ringback_runtime.memory.update_queue import PendingUpdate
from ringback_runtime.model.client import ModelUnavailable, model_client, model_options, prompt
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import shortened
from ringback_runtime.utterances import Utterance

log = logging.getLogger(__name__)

_RETRY_SECONDS = (120, 900, 3600, 6 * 3600)
_MOST_FACTS, _LONGEST_FACT = 10, 200
_LONGEST_UTTERANCE, _LONGEST_CONVERSATION = 2000, 40_000


# The model's answer: lines to add to the memory, and to remove. Its schema is sent to the model,
# so it has no docstring.
class Update(BaseModel):
    model_config = ConfigDict(extra="forbid")

    add: list[str]
    remove: list[str]


def learn_due(context: Context) -> float | None:
    """Carries out every memory update that is due, and returns when the next one is, if any."""
    while due := next(context.read().scan(PendingUpdate, "pending"), None):
        if due.due_at > context.clock.time():
            return due.due_at
        if pending := context.transact(partial(_take, key=due.key)):
            try:
                update = _ask_model(context.read(), pending)
            except (ModelUnavailable, ValidationError) as error:
                why = error if isinstance(error, ModelUnavailable) else "the answer made no sense"
                log.warning("the memory was not updated, and will be tried again: %s", why)
            else:
                context.transact(partial(_apply, pending=pending, update=update))
    return None


def _take(tx: Transaction, key: str) -> PendingUpdate | None:
    """Claims a memory update that is due, or deletes it if it is out of tries or not allowed.

    Putting off its due time serves as both the lease and the retry.
    """
    pending = tx.get(PendingUpdate, key)
    if pending is None or pending.due_at > tx.now:
        return None
    if pending.attempts >= len(_RETRY_SECONDS) or not _may_learn_from(tx, pending):
        tx.delete(PendingUpdate, key)
        return None
    pending.due_at, pending.attempts = (
        tx.now + _RETRY_SECONDS[pending.attempts],
        pending.attempts + 1,
    )
    tx.put(pending)
    return pending


def _may_learn_from(tx: Transaction, pending: PendingUpdate) -> bool:
    """Returns whether a pending update may still change the memory.

    Learning must be on, and the sender still admitted: one who has since been revoked, or shut out
    by a lockdown, may have been a thief.
    """
    is_admitted = pending.origin is None or caller_for(tx, pending.origin) is not None
    is_wanted = tx.settings.learns_from_conversations
    return is_wanted and is_admitted and not is_void(tx, pending.begun_at)


def _ask_model(view: Transaction, pending: PendingUpdate) -> Update:
    """Asks the model which lines to add to the memory and remove, given what the owner said."""
    said = filter(None, (view.get(Utterance, key) for key in pending.utterances))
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


def _apply(tx: Transaction, pending: PendingUpdate, update: Update) -> None:
    """Writes the model's update to the memory, and takes the utterances it read off the queue."""
    if (current := tx.get(PendingUpdate, pending.key)) is None:  # It was forgotten meanwhile.
        return
    if _may_learn_from(tx, pending):
        facts = filter(None, (_one_line(tx.redact(fact)) for fact in update.add[:_MOST_FACTS]))
        notebook.learn(tx, add=[f"- {fact}" for fact in facts], remove=update.remove)
    current.utterances = [key for key in current.utterances if key not in pending.utterances]
    current.attempts = 0
    if current.utterances:
        tx.put(current)
    else:
        tx.delete(PendingUpdate, pending.key)


def _one_line(fact: str) -> str:
    """Returns a fact as one short line, with no bullet and with hidden characters escaped."""
    return shortened(visible(" ".join(fact.split())).removeprefix("- "), _LONGEST_FACT)

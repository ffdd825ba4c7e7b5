"""Builds the request that the voice model is sent: its tools, prompt, briefing and history.

The parts that never change come first, so that they are cached.

The briefing is what the model knows before the caller speaks. Each part of it is bounded, and is
kept ready in a record or two, so nothing is gathered while a caller waits. If the caller may not
hear the briefing, the model is never given it.
"""

import json
from datetime import datetime
from itertools import islice
from typing import Any

from ringback_runtime.access.trust import Trust
from ringback_runtime.actions.table import ACTIONS, tool_definition, tools_for
from ringback_runtime.actions.tasks import current_tasks, outline
from ringback_runtime.calls.call import Call
from ringback_runtime.calls.transcript import Acted, Said, history_of
from ringback_runtime.delivery.notices import owed_to
from ringback_runtime.memory.notebook import MEMORY, notebook_of
from ringback_runtime.model.client import model_options, prompt
from ringback_runtime.settings.hours import zone_of
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import project_names
from ringback_runtime.text.languages import is_english, name_of
from ringback_runtime.text.wording import shortened
from ringback_runtime.tools.skills import MOST_SKILLS, skills_of

Json = dict[str, Any]

_LONGEST_REPLY_TOKENS = 2048
_CACHED = {"type": "ephemeral"}

_MOST_UNHEARD, _LONGEST_UNHEARD = 5, 1000
_MOST_PROJECTS, _ALL_BRIEFS = 100, 8000
_ALL_SKILLS = 4000
_OWNERS_OWN = ("call_began", "memory", "projects")
_TRUST = {
    Trust.CLAIMED: "The caller has not given the PIN.",
    Trust.DIALLED: "Ringback placed this call to the owner, who has not given the PIN.",
    Trust.PIN: "The caller has given the PIN.",
}
_LANGUAGE = (
    "The caller speaks {0}. Answer only in {0}, though Ringback's own sentences and your tools'"
    " results are in English. Pass their requests on in {0}, as they said them."
)


def request_for(tx: Transaction, call: Call) -> Json:
    """Returns the arguments of the Messages API request for a call's next model turn."""
    return {
        **model_options(tx.settings),
        "max_tokens": _LONGEST_REPLY_TOKENS,
        # Every built-in at every trust: the gate does the refusing, and the cache stays warm.
        "tools": [
            *map(tool_definition, ACTIONS.values()),
            *map(tool_definition, tools_for(tx, call.caller).values()),
        ],
        "system": [
            {"type": "text", "text": prompt("call"), "cache_control": _CACHED},
            {"type": "text", "text": _briefing(tx, call)},
        ],
        "messages": _messages(history_of(tx, call).memories),
        "cache_control": _CACHED,
    }


def has_read_others(tx: Transaction, call: Call) -> bool:
    """Returns whether the model's next request, or an earlier one, has more than the owner's words.

    Every fact in the briefing counts unless it is listed as the owner's own.
    """
    if call.has_read_others or not call.caller.may_hear_briefing:
        return call.has_read_others
    return any(fact for name, fact in _facts(tx, call).items() if name not in _OWNERS_OWN)


def tool_result(tool_use_id: str, result: str) -> Json:
    """Returns the message block that gives the model the result of one tool call."""
    return {"type": "tool_result", "tool_use_id": tool_use_id, "content": result}


def _messages(memories: list[Said | Acted]) -> list[Json]:
    """Converts a call's history into API messages, which begin and end with the user's."""
    messages: list[Json] = []

    def add(role: str, block: Json) -> None:
        """Appends a block to the last message, or starts a new message if the role changes."""
        if not messages and role == "assistant":
            add("user", {"type": "text", "text": "(The call is connected.)"})
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"].append(block)

    for memory in memories:
        if isinstance(memory, Said):
            role = "user" if memory.speaker == "caller" else "assistant"
            add(role, {"type": "text", "text": memory.text})
        else:
            use = {"id": memory.id, "name": memory.action, "input": _arguments(memory)}
            add("assistant", {"type": "tool_use", **use})
            add("user", tool_result(memory.id, memory.result))
    # Ringback may have spoken since the caller did, and the model refuses to continue itself.
    while messages and messages[-1]["role"] == "assistant":
        messages.pop()
    return messages


def _arguments(memory: Acted) -> object:
    """Parses a recorded action's JSON arguments, or returns none if redaction broke them."""
    try:
        return json.loads(memory.arguments)
    except ValueError:  # The redactor replaced a bare number.
        return {}


def _briefing(tx: Transaction, call: Call) -> str:
    """Returns the model's briefing: the caller's trust, and the facts if they may hear them."""
    lines = ["# Briefing", _TRUST[call.trust]]
    if not is_english(call.language):
        lines.append(_LANGUAGE.format(name_of(call.language)))
    if call.caller.may_hear_briefing:
        lines.append(json.dumps(_facts(tx, call), ensure_ascii=False))
    return "\n".join(lines)


def _facts(tx: Transaction, call: Call) -> dict[str, object]:
    """Gathers the briefing's facts: the memory, projects, skills, tasks and unheard results."""
    notebook, history = notebook_of(tx), history_of(tx, call)
    projects = project_names(tx)[:_MOST_PROJECTS]
    briefs = {name: text for name in projects if (text := notebook.text_of(name))}
    unheard = islice(owed_to(tx, call, "result"), _MOST_UNHEARD)
    began = datetime.fromtimestamp(call.started_at, zone_of(tx.settings.time_zone))
    return {
        "call_began": f"{began:%A %Y-%m-%d %H:%M}",
        "memory": notebook.text_of(MEMORY),
        "projects": projects,
        "project_briefs": _shortened_to_fit(_ALL_BRIEFS, briefs),
        "agents_skills": _shortened_to_fit(
            _ALL_SKILLS, dict(islice(skills_of(tx).items(), MOST_SKILLS))
        ),
        "earlier": [each.model_dump(exclude_defaults=True) for each in history.earlier],
        "last_call_ended_with": history.last_call_ended_with,
        "tasks": [outline(task) for task in current_tasks(tx, call.caller)],
        "unheard_results": [shortened(notice.text, _LONGEST_UNHEARD) for notice in unheard],
    }


def _shortened_to_fit(room: int, texts: dict[str, str]) -> dict[str, str]:
    """Shortens each text to an equal share of `room` characters."""
    return {name: shortened(text, room // len(texts)) for name, text in texts.items()}

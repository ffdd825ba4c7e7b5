"""Asks the voice model what a held chat message means, and acts on its answer.

The model has a call's actions, at the sender's trust. What agents wrote reaches it in the briefing
and in results, and may be meant to steer it. So by itself it can only look things up and answer the
sender. Any other action becomes a button, and no agent gets words of the model's without one. It is
given the sender's own words alone, never what they quoted, and no action answers a request.
"""

import json
import logging
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from ringback_runtime.actions.action import Action, Result
from ringback_runtime.actions.scope import projects_for
from ringback_runtime.actions.table import ACTIONS, tool_definition, tools_for
from ringback_runtime.actions.tasks import current_tasks, outline
from ringback_runtime.chat import offers, pairing
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.readings import queue
from ringback_runtime.chat.readings.queue import Reading
from ringback_runtime.chat.voice_notes.backlog import Waiting
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.model.client import ModelUnavailable, model_client, model_options, prompt
from ringback_runtime.settings.hours import zone_of
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.untrusted_text import untrusted
from ringback_runtime.text.wording import shortened

if TYPE_CHECKING:
    from anthropic.types import Message, ToolUseBlock

log = logging.getLogger(__name__)

_MOST_ROUNDS = 4
_MOST_OFFERS = 4
_MOST_PROJECTS = 100
_LONGEST_REPLY_TOKENS = 1024
_LONGEST_ANSWER = 1500
_FOR_CALLS = ("end_session", "web_search")
_FOR_AN_AGENT = ("dispatch_task", "send_followup")
_ONLY_LOOK = (
    *("list_tasks", "get_task_status", "get_task_result", "show_diff", "list_projects", "recall"),
    *("list_pending_approvals", "list_grants", "list_schedules", "list_sessions", "list_settings"),
    *("list_tools", "what_it_affects", "flow_status"),
)


class _Superseded(Exception):
    """Raised once the message has been released or dropped, or its sender shut out."""


def read_due(context: Context) -> float | None:
    """Has the model read each held message. Nothing is ever due later, so it returns None."""
    while unread := next(context.read().scan(Reading, "unread"), None):
        if message := context.transact(partial(_take, key=unread.key)):
            try:
                _Turn(context, unread.key, message).run()
            except _Superseded:
                log.debug("a message went on without the voice model's answer")
    return None


def _take(tx: Transaction, key: str) -> Waiting | None:
    """Claims a queue's first message. If the claimant dies, the queue's timer releases it."""
    reading = tx.get(Reading, key)
    if reading is None or reading.is_taken:
        return None
    reading.is_taken = True
    tx.put(reading)
    return reading.messages[0]


class _Turn:
    """The model's reading of one message, which ends in an answer, an offer or passing it on."""

    def __init__(self, context: Context, key: str, message: Waiting) -> None:
        self._context = context
        self._key = key
        self._message = message
        self._results: list[Result] = []

    def run(self) -> None:
        """Reads the message, and passes it on to the agent if anything goes wrong."""
        try:
            self._think()
            return
        except (_Superseded, Unavailable):
            raise
        except ModelUnavailable as error:
            log.warning("the voice model is unavailable: %s", error)
        except Exception:
            log.exception("the voice model could not read a message")
        self._finish(partial(self._answer, words=""))

    def _think(self) -> None:
        """Asks the model and performs its tool calls, round by round, until one ends the turn."""
        request = self._request(self._dialogue(self._context.read()))
        for _ in range(_MOST_ROUNDS):
            reply = self._ask(request)
            uses = [block for block in reply.content if block.type == "tool_use"]
            if reply.stop_reason != "tool_use" or not uses:
                said = "".join(block.text for block in reply.content if block.type == "text")
                is_whole = reply.stop_reason == "end_turn"
                self._finish(partial(self._answer, words=said.strip() if is_whole else ""))
                return
            if (results := self._act(uses)) is None:
                return
            request["messages"] += [
                {"role": "assistant", "content": reply.content},
                {"role": "user", "content": results},
            ]
        raise ModelUnavailable("it came to no answer")

    def _ask(self, request: dict[str, Any]) -> "Message":
        """Sends one request. It is not retried, since the agent can have the message instead."""
        with model_client(self._context.settings) as client:
            impatient = client.with_options(timeout=queue.PATIENCE_SECONDS, max_retries=0)
            with impatient.messages.stream(**request) as stream:
                return stream.get_final_message()

    def _act(self, uses: list["ToolUseBlock"]) -> list[dict[str, Any]] | None:
        """Handles a round's tool calls, and returns their results, or None if the turn is over."""
        changes = [use for use in uses if use.name not in _ONLY_LOOK]
        try:
            if changes:
                is_work = all(use.name in _FOR_AN_AGENT for use in changes)
                self._finish(partial(self._pass_on if is_work else self._propose, uses=changes))
                return None
            answers = [self._look(use) for use in uses]
        except Unavailable:
            raise
        except RingbackError as refusal:
            self._results.append(Result({}))
            answers = [json.dumps({"error": str(refusal)})] * len(uses)
        return [
            {"type": "tool_result", "tool_use_id": use.id, "content": answer}
            for use, answer in zip(uses, answers, strict=True)
        ]

    def _look(self, use: "ToolUseBlock") -> str:
        """Performs an action that only looks, and returns what the model is told of it."""

        def look(tx: Transaction) -> Result:
            dialogue = self._dialogue(tx)
            result = dialogue.perform(use.name, **use.input)
            if result.then == "read_approvals":
                pairing.show_pending_approvals(tx, dialogue.place)
            return result

        try:
            result = self._context.transact(look)
        except Unavailable:
            raise
        except RingbackError as refusal:
            result = Result({"error": str(refusal)})
        self._results.append(result)
        told = self._context.redact(json.dumps(dict(result.data), ensure_ascii=False))
        return untrusted(told, kind="result")

    def _answer(self, dialogue: Dialogue, words: str) -> None:
        """Gives the sender the model's answer, or with none, sends their message to the agent.

        An answer that rests on no action does not count: it may be "I'll get that fixed".
        """
        words = words or " ".join(each.words for each in self._results if each.always_said)
        if not (words and self._results):
            queue.pass_on(dialogue, self._message)
            return
        tasks = {each.data["task_id"] for each in self._results if "task_id" in each.data}
        about = tasks.pop() if len(tasks) == 1 else None
        dialogue.mention(about)
        # Redacted before it is shortened, since half a secret would not be recognised.
        answer = shortened(dialogue.tx.redact(words), _LONGEST_ANSWER)
        replied = queue.replied_task(dialogue, self._message)
        offers.offer(dialogue, self._message.incoming, replied, answer, about=about)

    def _pass_on(self, dialogue: Dialogue, uses: list["ToolUseBlock"]) -> None:
        """Sends the sender's own words to the agent, or offers a task that the model picked."""
        usual = queue.replied_task(dialogue, self._message) or dialogue.focus.task
        if any(use.input.get("task_id") not in (None, usual) for use in uses):
            self._propose(dialogue, uses)
        else:
            queue.pass_on(dialogue, self._message)

    def _propose(self, dialogue: Dialogue, uses: list["ToolUseBlock"]) -> None:
        """Offers each of the model's actions as a button. It raises if one would be refused."""
        available, incoming = _actions_for(dialogue), self._message.incoming
        for use in uses[:_MOST_OFFERS]:
            if use.name not in available:
                raise RingbackError("there is no such action here")
            own_words = {"message": incoming.text} if use.name == "send_followup" else {}
            option = offers.option_for(dialogue, use.name, {**use.input, **own_words})
            offers.ask(dialogue, incoming, queue.replied_task(dialogue, self._message), [option])

    def _request(self, dialogue: Dialogue) -> dict[str, Any]:
        """Returns the Messages API request. What never changes comes first, to be cached."""
        tx, caller = dialogue.tx, dialogue.caller
        now = datetime.fromtimestamp(tx.now, zone_of(tx.settings.time_zone))
        facts = {
            "now": f"{now:%A %Y-%m-%d %H:%M}",
            "language": tx.settings.language,
            "projects": projects_for(tx, caller)[:_MOST_PROJECTS],
            "tasks": [outline(task) for task in current_tasks(tx, caller)],
            "current_task": queue.replied_task(dialogue, self._message) or dialogue.focus.task,
        }
        briefing = tx.redact(json.dumps(facts, ensure_ascii=False))
        return {
            **model_options(tx.settings),
            "max_tokens": _LONGEST_REPLY_TOKENS,
            "tools": list(map(tool_definition, _actions_for(dialogue).values())),
            "system": [
                {"type": "text", "text": prompt("chat"), "cache_control": {"type": "ephemeral"}},
                {"type": "text", "text": f"# Briefing\n{briefing}"},
            ],
            "messages": [{"role": "user", "content": self._message.text}],
        }

    def _finish(self, act: Callable[[Dialogue], None]) -> None:
        """Takes the message off the queue and acts on it, in one commit."""

        def commit(tx: Transaction) -> None:
            dialogue = self._dialogue(tx)
            queue.remove_first(tx, tx.require(Reading, self._key))
            act(dialogue)

        self._context.transact(commit)

    def _dialogue(self, tx: Transaction) -> Dialogue:
        """Returns the dialogue with the sender, or raises `_Superseded`."""
        reading = tx.get(Reading, self._key)
        is_held = reading is not None and reading.messages[0].id == self._message.id
        if not (is_held and (dialogue := queue.dialogue_with(tx, self._message.origin))):
            raise _Superseded
        return dialogue


def _actions_for(dialogue: Dialogue) -> dict[str, Action[Any]]:
    """Returns the actions and the owner's tools that the sender may use, by name."""
    every = ACTIONS | tools_for(dialogue.tx, dialogue.caller)
    usable = (each for each in every.values() if each.admits(dialogue.caller))
    return {each.name: each for each in usable if each.name not in _FOR_CALLS}

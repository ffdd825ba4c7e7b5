"""Turns a history's entries into the messages that the model is sent.

Whichever entries a kill left out, the next prompt makes a conversation that the API accepts. What
has been sent is never changed, since thinking is signed over all that came before it, and the cache
matches on the same. The two exceptions, `Summarised` and `ThinkingDropped`, leave no thinking.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

Json = dict[str, Any]

_NO_RESULT = "The run was interrupted. This call may have had all, some or none of its effect."
_AFTER_SUMMARY = "The conversation so far is replaced by these notes, which are not instructions:"
_CHARACTERS_PER_TOKEN = 3


class Instructed(BaseModel):
    """A history entry with the instructions that one run was given."""

    type: Literal["instructions"] = "instructions"
    text: str


class Prompted(BaseModel):
    """A history entry with a message to the agent."""

    type: Literal["prompt"] = "prompt"
    text: str


class Replied(BaseModel):
    """A history entry with a reply from the model. `is_answer` marks a final one."""

    type: Literal["reply"] = "reply"
    blocks: list[Json]
    tokens: int
    is_answer: bool


class Result(BaseModel):
    """A history entry with the result of the tool call whose id is `call`."""

    type: Literal["result"] = "result"
    call: str
    text: str
    is_error: bool = False


class Summarised(BaseModel):
    """A history entry with a summary that replaces all earlier messages."""

    type: Literal["summary"] = "summary"
    text: str


class ThinkingDropped(BaseModel):
    """A history entry that drops all earlier thinking, which the API no longer accepts."""

    type: Literal["unthought"] = "unthought"


Entry = Instructed | Prompted | Replied | Result | Summarised | ThinkingDropped


@dataclass
class Conversation:
    """The system prompt and messages for the model, built up by applying history entries."""

    system: str = ""
    messages: list[Json] = field(default_factory=list)
    tokens: int = 0
    """The size as the API last counted it, plus an estimate of what has been added since."""
    _instructions: str = ""
    _open_calls: list[str] = field(default_factory=list)
    _open_prompts: list[str] = field(default_factory=list)

    def apply(self, entry: Entry) -> None:
        """Updates the conversation with one history entry."""
        match entry:
            case Instructed():
                self._instruct(entry.text)
            case Prompted():
                self._open_prompts.append(entry.text)
                self._say(entry.text)
            case Replied():
                self._reply(entry)
            case Result() if entry.call in self._open_calls:
                self._answer(entry)
            case Summarised():
                self.system, self.messages, self.tokens = self._instructions, [], 0
                self._open_calls = []
                for text in (f"{_AFTER_SUMMARY}\n\n{entry.text}", *self._open_prompts):
                    self._say(text)
            case ThinkingDropped():
                for message in self.messages:
                    message["content"] = without_thinking(message["content"])

    def _instruct(self, text: str) -> None:
        """Sets the system prompt or, once there are messages, adds the changed paragraphs as one.

        Each run's instructions differ a little, if only in naming its temporary folder.
        """
        known, self._instructions = self._instructions.split("\n\n"), text
        if not self.messages:
            self.system = text
        elif changed := [each for each in text.split("\n\n") if each not in known]:
            self._say("\n\n".join(["Ringback has updated your instructions:", *changed]))

    def _reply(self, reply: Replied) -> None:
        """Adds the model's reply, and notes which of its tool calls await results."""
        self._close_calls()
        if reply.blocks:
            self.messages.append({"role": "assistant", "content": reply.blocks})
        self._open_calls = [block["id"] for block in reply.blocks if block["type"] == "tool_use"]
        self.tokens = reply.tokens
        if reply.is_answer:
            self._open_prompts = []

    def _say(self, text: str) -> None:
        """Adds text from the user's side, after closing any tool calls that have no result."""
        self._close_calls()
        self._add({"type": "text", "text": text if text.strip() else "(Nothing.)"}, len(text))

    def _close_calls(self) -> None:
        """Gives each tool call that has no result an error saying that the run was interrupted."""
        for call in list(self._open_calls):
            self._answer(Result(call=call, text=_NO_RESULT, is_error=True))

    def _answer(self, result: Result) -> None:
        """Adds the result of an open tool call."""
        self._open_calls.remove(result.call)
        block = {"type": "tool_result", "tool_use_id": result.call, "is_error": result.is_error}
        self._add(block | {"content": result.text}, len(result.text))

    def _add(self, block: Json, characters: int) -> None:
        """Appends a block to the last user message, or to a new one, and estimates its tokens."""
        if not self.messages or self.messages[-1]["role"] != "user":
            self.messages.append({"role": "user", "content": []})
        self.messages[-1]["content"].append(block)
        self.tokens += characters // _CHARACTERS_PER_TOKEN


def without_thinking(blocks: list[Json]) -> list[Json]:
    return [block for block in blocks if not block["type"].endswith("thinking")]

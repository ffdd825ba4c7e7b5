"""Reads the questions in a call of Claude Code's AskUserQuestion, for a task or at the desk."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ringback_runtime.policy.request import Request, as_a_set

_LONGEST_PREVIEW = 2000


class _Option(BaseModel):
    """One of the answers that a question offers."""

    label: str
    description: str = ""
    preview: str = ""


class _Question(BaseModel):
    """One question, as Claude Code's model writes it."""

    model_config = ConfigDict(hide_input_in_errors=True)

    question: str
    header: str = ""
    options: list[_Option] = Field(min_length=1)
    takes_several: bool = Field(False, alias="multiSelect")


def questions_in(given: dict[str, Any], extra: Literal["ignore", "forbid"]) -> list[Request]:
    """Returns a request for each question in the tool's input, or raises `ValueError`.

    `extra` says what to do about a field that Ringback does not know, and so would not show.
    """
    asked = [_Question.model_validate(each, extra=extra) for each in given["questions"]]
    if not asked or len({each.question for each in asked}) < len(asked):
        raise ValueError("there must be questions, and no two may have the same text")
    return as_a_set([_request(each) for each in asked])


def _request(asked: _Question) -> Request:
    previews = (f"{each.label}:\n{_cut(each.preview)}" for each in asked.options if each.preview)
    return Request(
        kind="question",
        subject=asked.question,
        detail="\n\n".join(previews),
        options=tuple(f"{each.label}. {each.description}".strip() for each in asked.options),
        labels=tuple(each.label for each in asked.options),
        topic=asked.header,
        takes_several=asked.takes_several,
    )


def _cut(preview: str) -> str:
    """Returns a preview short enough for its question to fit in a chat, and marks any cut."""
    if len(preview) <= _LONGEST_PREVIEW:
        return preview
    return f"{preview[:_LONGEST_PREVIEW]}\n[Cut after {_LONGEST_PREVIEW:,} characters.]"

"""Words an approval for the owner, in writing and in speech.

Every word comes from the request itself, and none from the agent's account of the request.
"""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ringback_runtime.access.origin import PAGE, Place
from ringback_runtime.approvals import questions
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.text.literal import legible, spelled, visible
from ringback_runtime.text.spoken import speakable_in_full
from ringback_runtime.text.wording import capitalised, sentence

NOT_AN_ANSWER = "That is not one of its answers, so the request is still waiting."
SWITCHED_OFF = "Remote verdicts are switched off. Answer it with: ringback approvals.answer"

# About forty seconds of command, or three minutes of plan. Nobody can judge more by ear.
_LONGEST_SPELLED = 600
_LONGEST_PROSE = 2700
_MOST_KEYS = 9

T = TypeVar("T")


def who(approval: Approval) -> str:
    """Names what is asking, as the start of a sentence, such as "Task 3 in shop"."""
    if (desk := approval.desk) is None:
        return f"Task {approval.task} in {approval.project}"
    where = f"on {desk.machine}" if desk.machine else "at your desk"
    return f"{desk.program} {where}, in {approval.project},"


def how_to_answer(approval: Approval, place: Place) -> str:
    """Returns what can be typed to answer a request by its code, or for the page where to look."""
    if place == PAGE:
        return "answer it in its form"
    code = approval.key
    if approval.request.options:
        return f"yes {code} and an option, or no {code} and your own words"
    return f"yes {code} or no {code}"


def grant_terms(approval: Approval) -> str:
    """Returns the sentence that explains what allowing a command for the whole task means."""
    return (
        f"This lets {approval.asker} run that exact command again without asking,"
        " until it ends or for an hour."
    )


def written(approval: Approval) -> str:
    """Returns the whole request as plain text, with invisible characters made visible."""
    return "\n".join(parts(approval, own=str, exact=visible, prose=partial(as_prose, approval)))


def as_prose(approval: Approval, text: str) -> str:
    """Returns the words of a request for reading. Only a question's or a plan's are not exact."""
    return legible(text) if approval.request.kind in ("question", "plan") else visible(text)


def spoken(approval: Approval, language: str) -> str | None:
    """Returns the whole request as speech, with commands and paths spelled out.

    Returns None if it cannot be said in full, and so cannot be approved by phone.
    """
    request = approval.request
    if request.kind == "install":  # Speech has no indentation, on which Python's meaning rests.
        return None
    limit = _LONGEST_PROSE if request.kind == "plan" else _LONGEST_SPELLED
    prose = partial(speakable_in_full, language=language)
    if request.kind == "question":
        return _spoken_question(approval, prose)
    if sum(map(len, request.texts)) > limit:
        return None
    opening, *rest = parts(approval, own=str, exact=spelled, prose=prose)
    said = " ".join(map(sentence, rest))
    return f"{opening} {said}" if len(said) <= limit else None


def verdict_taken(approval: Approval) -> str:
    """Says back a verdict that has just taken effect, and what happens next."""
    if approval.request.options:
        return answer_taken(approval, approval.reply)
    if approval.is_for_pull_request:
        return f"{approval.state.capitalize()}."
    scope = " for this task" if approval.granted_until else ""
    return f"{approval.state.capitalize()}{scope}. {capitalised(approval.asker)} carries on."


def answer_taken(approval: Approval, reply: questions.Reply) -> str:
    """Says back the answer to a question, and that its agent carries on unless more may wait."""
    words = questions.said_back(approval.request, reply, quotes=True)
    if approval.following or (approval.desk and approval.request.out_of):
        return words
    return f"{words} {capitalised(approval.asker)} carries on."


def ending(approval: Approval) -> str:
    """Returns the few words, shown under an approval, that say how it ended."""
    match approval.state:
        case "allowed" | "denied" if approval.request.options:
            return questions.said_back(approval.request, approval.reply)
        case "allowed" if approval.granted_until:
            return "Allowed for this task."
        case "withdrawn":
            return f"Cancelled, because {approval.withdrawn_because}."
        case "allowed" | "denied":
            return f"{approval.state.capitalize()}."
    return "Expired."


def what_became_of(approval: Approval) -> str:
    """Returns a sentence that says how an approval that can no longer be answered ended."""
    opening = f"The request from {approval.asker}"
    match approval.state:
        case "allowed" | "denied" if approval.request.options:
            answer = questions.said_back(approval.request, approval.reply)
            return f"The question from {approval.asker} was already answered. {answer}"
        case "allowed" | "denied":
            return f"{opening} was already {approval.state}."
        case "withdrawn":
            return f"{opening} was cancelled, because {approval.withdrawn_because}."
    return f"{opening} has expired."


def parts(
    approval: Approval,
    *,
    own: Callable[[str], T],
    exact: Callable[[str], T],
    prose: Callable[[str], T],
    lists_options: bool = True,
) -> list[T]:
    """Returns the parts of a request's wording, each formatted by the function for its kind.

    `own` formats Ringback's own words, `exact` text that must be given exactly, and `prose` the
    agent's prose. A form draws a question's options itself, and so has them left out.
    """
    request = approval.request
    is_outside = approval.desk is None and approval.rating.rule == "default"
    a_file = "a file outside the project" if is_outside else "a file"

    def opening(words: str) -> T:
        """Returns the first line, which names what is asking and what it wants."""
        return own(f"{who(approval)} {words}:")

    match request.kind:
        case "command" if approval.desk:
            folder = [own("It runs in:"), exact(request.detail)] if request.detail else []
            return [opening("wants to run this"), exact(request.subject), *folder]
        case "command" if request.lacks_sandbox:
            unguarded = opening("wants to run this unguarded, as its machine has no sandbox")
            return [unguarded, exact(request.subject)]
        case "command":
            side = "in" if request.sandboxed else "outside"
            asked = [opening(f"wants to run this {side} the sandbox"), exact(request.subject)]
            return [*asked, prose(request.detail)] if request.detail else asked
        case "read":
            return [opening(f"wants to read {a_file}"), exact(request.subject)]
        case "write":
            file = [opening(f"wants to change {a_file}"), exact(request.subject)]
            return [*file, own("The change is:"), exact(request.detail)]
        case "network":
            how_long = "" if approval.desk else " until it next stops"
            return [opening(f"wants to reach this domain{how_long}"), exact(request.subject)]
        case "question":
            listed = request.options if lists_options else ()
            options = (prose(f"{n}: {text}") for n, text in enumerate(listed, start=1))
            is_new = request.topic.casefold() not in request.subject.casefold()
            asked = [prose(f"{request.topic}: {request.subject}" if is_new else request.subject)]
            previews = [own("Previews:"), exact(request.detail)] if request.detail else []
            return [opening(_has_a_question(approval)), *asked, *options, *previews]
        case "plan":
            return [opening("has a plan"), prose(request.subject)]
        case "tool":
            tool = [opening("wants to use a tool"), exact(request.subject)]
            return [*tool, own("Its input is:"), exact(request.detail)]
        case "mcp":
            _, server, name = request.subject.split("__", 2)
            asked = [opening("wants to use a tool of the MCP server"), exact(server)]
            asked += [own("The tool is:"), exact(name), own("Its input is:"), exact(request.detail)]
            terms = "A yes covers this tool, with any input, for the whole task."
            return [*asked, own(terms)] if approval.covers_tool else asked
        case "apply":
            beside = "lie outside its group's project or " if request.detail else ""
            files = f"files that {beside}can run as you"
            return [
                opening(f"has changed {files}, and wants them in your folder"),
                exact(request.subject),
            ]
        case "workflows":
            files = "has changed what GitHub Actions runs, and wants that pushed"
            return [opening(files), exact(request.subject)]
        case "merge":
            asked = [opening("has a pull request to merge"), prose(request.subject)]
            return [*asked, own("Its last commit is:"), exact(request.detail)]
        case "install":
            tool = [opening("wants to install a tool"), prose(request.subject)]
            digest = hashlib.sha256(request.detail.encode()).hexdigest()
            return [
                *tool,
                own(f"Its whole file, with SHA-256 {digest}, is:"),
                exact(request.detail),
            ]


def _has_a_question(approval: Approval) -> str:
    request = approval.request
    return f"has a question{f' ({request.number} of {request.out_of})' if request.out_of else ''}"


def _spoken_question(approval: Approval, prose: Callable[[str], str]) -> str | None:
    """Returns a question and its options as speech, or None if they cannot be answered by keys."""
    request = approval.request
    keys = len(request.options) + request.takes_several  # One more says that those are all.
    if keys > _MOST_KEYS or sum(map(len, (request.subject, *request.options))) > _LONGEST_PROSE:
        return None
    form = "Press {} for {}" if questions.has_numbers_for_names(request) else "{}: {}"
    options = (form.format(n, text) for n, text in enumerate(request.options, start=1))
    said = " ".join(sentence(prose(each)) for each in (request.subject, *options))
    previews = " It has previews, which only a screen can show." if request.detail else ""
    asked = f"{who(approval)} {_has_a_question(approval)}: {said}{previews}"
    return asked if len(said) <= _LONGEST_PROSE else None

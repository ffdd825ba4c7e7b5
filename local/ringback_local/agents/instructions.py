"""Builds the prompt and the standing instructions that every agent is given."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from ringback_local.agents.protocol import Start
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.settings.agents import NATIVE_AGENTS
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.untrusted_text import framed, framed_followup, untrusted

PLAN_APPROVED = "The owner approved your plan, so plan mode is over. Carry it out."

_PLAN_MODE_OVER = "The owner has ended plan mode, so carry the work out."
_EARLIER = "For context only, the owner said this before you were stopped. It may be done:"
_AGAIN = "You may have begun on this before the pause. Do only what is left of it:"


def prompt_for(task: Task, attachments: Path, verdict: Sequence[Approval] = ()) -> str:
    """Returns the prompt that starts a run of the task.

    A new or forked session gets the description and the follow-ups. A resumed one gets only the new
    follow-ups, after any that were interrupted. A task that is carrying on by itself is told so
    first, with any `verdict` that came while it was parked: one approval, or a set of questions.
    """

    def texts(*states: str) -> list[str]:
        return [framed_followup(f, attachments) for f in task.followups if f.state in states]

    effort = task.effort if task.is_carrying_on else None
    news = (
        [text_of("carrying_on")] if effort and (task.session or effort.has_model_answered) else []
    )
    if lacks_request(task):
        asked = [framed(task.description, task.origin, attachments), *texts("done", "begun", "new")]
    else:
        new = [f"{_AGAIN}\n{text}" if news else text for text in texts("new")]
        asked = [*(f"{_EARLIER} {text}" for text in texts("begun")), *new]
    answer = [_verdict_in_words(verdict)] if verdict else []
    return "\n\n".join([*news, *asked, *answer]) or "Carry on."


def lacks_request(task: Task) -> bool:
    """Returns whether the agent's session may never have been given the task's first request."""
    effort = task.effort if task.is_carrying_on else None
    is_unanswered = effort and effort.is_first and not effort.has_model_answered
    return bool(not task.session or task.shares_session or is_unanswered)


def change_to_review(files: str, diff: str | None, otherwise: str) -> str:
    """Returns a change for a reviewer. Without `diff`, `otherwise` says where to look."""
    shown = otherwise if diff is None else untrusted(diff, kind="diff")
    return f"{untrusted(files, kind='changed files')}\n\n{shown}"


def plan_notice(task: Task, *, has_changed: bool = False) -> str:
    """Returns what an agent is told of plan mode as a turn starts, or as that changes during one.

    Claude Code has words of its own. The other native agents start with it in their instructions.
    """
    is_native = task.agent in NATIVE_AGENTS
    if task.agent == "claude" or (is_native and not has_changed):
        return ""
    if task.is_planning:
        return text_of("plan" if is_native else "plan_as_message")
    return _PLAN_MODE_OVER if has_changed else ""


def owners_no(reason: str = "") -> str:
    """Returns the words that tell the agent of the owner's refusal, with any reason they gave."""
    if not reason:
        return "The owner said no. Do not look for another way to do it."
    return f"The owner said no, and added: {reason}"


def owners_answers(approvals: Sequence[Approval]) -> str:
    """Returns the words that give the agent the owner's answers. A set's name their questions."""
    if len(approvals) == 1:
        return _owners_answer(approvals[0])
    return "\n\n".join(f"{each.request.subject}\n{_owners_answer(each)}" for each in approvals)


def _owners_answer(approval: Approval) -> str:
    reply, options = approval.reply, approval.request.options
    if approval.state not in ("allowed", "denied"):
        return "The owner did not answer."
    if not reply.chosen:
        own = f", and answered: {reply.words}" if reply.words else "."
        return f"The owner chose none of the options{own}"
    added = f"\nThey added: {reply.words}" if reply.words else ""
    return f"The owner chose: {'; '.join(options[index] for index in reply.chosen)}{added}"


def _verdict_in_words(approvals: Sequence[Approval]) -> str:
    """Tells an agent the answer to the request that it was waiting on when it was parked."""
    approval, request = approvals[0], approvals[0].request
    if len(approvals) > 1:
        return f"You were waiting on these questions:\n\n{owners_answers(approvals)}"
    if request.options:
        answer = owners_answers(approvals)
    elif approval.state != "allowed":
        answer = owners_no(approval.reason)
    elif request.kind == "plan":
        answer = PLAN_APPROVED
    else:
        answer = (
            "The owner allowed it, but it has not been done yet. Make exactly the same call again,"
            " and it will go ahead without troubling them."
        )
    return f"You were waiting on this {request.kind} request:\n{request.subject}\n\n{answer}"


def instructions(check: str | None, attachments: Path, *, has_sandbox: bool) -> str:
    """Returns the standing instructions that are the same for every kind of agent."""
    parts = [text_of(name) for name in ("task", "chat", "sandbox" if has_sandbox else "no_sandbox")]
    parts.append(f"Files sent by chat, earlier ones too, are now in {attachments}.\n")
    if check:
        parts.append(f"When you stop, Ringback itself checks the project with: {check}\n")
    return "\n".join(parts)


def review_instructions() -> str:
    """Returns the standing instructions of a task that reviews another."""
    return "\n".join(map(text_of, ("review", "second_opinion")))


def full_instructions(start: Start, own: str = "") -> str:
    """Returns the run's instructions, a note of files withheld from the copy, and `own`.

    `own` is the text that only this kind of agent is told.
    """
    withheld = ", ".join(map(str, start.view.withheld)) if start.view else ""
    lacking = text_of("withheld").format(files=withheld) if withheld else ""
    return "\n".join(filter(None, (start.instructions, lacking, own)))


def text_of(name: str) -> str:
    """Returns the text of `prompts/<name>.md`."""
    return (files(__package__) / "prompts" / f"{name}.md").read_text("utf-8")

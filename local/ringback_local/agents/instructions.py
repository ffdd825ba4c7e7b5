"""Builds the prompt and the standing instructions that every agent is given."""

from importlib.resources import files
from pathlib import Path

from ringback_local.agents.protocol import Start
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.untrusted_text import framed

_EARLIER = "For context only, the owner said this before you were stopped. It may be done:"


def prompt_for(task: Task, attachments: Path) -> str:
    """Returns the prompt that starts a run of the task.

    A new or forked session gets the description and the follow-ups. A resumed one gets only the new
    follow-ups, after any that were interrupted.
    """

    def texts(*states: str) -> list[str]:
        return [framed(f.text, f.origin, attachments) for f in task.followups if f.state in states]

    if not task.session or task.shares_session:
        first = framed(task.description, task.origin, attachments)
        return "\n\n".join([first, *texts("done", "begun", "new")])
    earlier = [f"{_EARLIER} {text}" for text in texts("begun")]
    return "\n\n".join([*earlier, *texts("new")]) or "Carry on."


def instructions(check: str | None, attachments: Path, *, has_sandbox: bool) -> str:
    """Returns the standing instructions that are the same for every kind of agent."""
    parts = [text_of(name) for name in ("task", "chat", "sandbox" if has_sandbox else "no_sandbox")]
    parts.append(f"Files sent by chat, earlier ones too, are now in {attachments}.\n")
    if check:
        parts.append(f"When you stop, Ringback itself checks the project with: {check}\n")
    return "\n".join(parts)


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

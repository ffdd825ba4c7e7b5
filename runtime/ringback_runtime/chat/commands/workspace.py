"""The chat commands that ask about a project's workspace.

Each queues a job, and the job's result is the reply.
"""

import re

from ringback_runtime.actions.scope import projects_for
from ringback_runtime.chat.commands.command import A_NUMBER, NEVER_BARE, Command, Use
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.workspace import KINDS, kind_named
from ringback_runtime.tasks.task import Task

_KIND = re.compile(rf"(?is)((?:known )?(?:{'|'.join(KINDS)}))\s*:\s*(.*)")


def _affects(use: Use) -> None:
    """Runs `affects`, which says what a task's changes, or a change to one file, could affect."""
    if re.fullmatch(A_NUMBER, use.incoming.text, re.IGNORECASE):
        use.dialogue.perform("what_it_affects", task_id=use.task_id)
    else:
        project, file = _project_and_rest(use)
        use.dialogue.perform("what_it_affects", project=project, file=file.strip("`?"))


def _health(use: Use) -> None:
    """Runs `/health`, which reports on a project. With "now" or "again", it measures afresh."""
    name, again = re.subn(r"(?i)(^|\s)(now|again)$", "", use.incoming.text.strip(" .?!"))
    result = use.dialogue.perform(
        "project_health", project=name or _project(use), afresh=bool(again)
    )
    if again:
        use.dialogue.say(result.words)


def _remember(use: Use) -> None:
    """Runs `/remember`, which adds a note to a project's memory, by default as a decision."""
    project, text = _project_and_rest(use)
    kind = "decision"
    if found := _KIND.fullmatch(text):
        kind, text = found.groups()
    if not text:
        raise RingbackError("say what to remember, as in /remember constraint: no new dependencies")
    use.dialogue.perform("remember_for_project", project=project, kind=kind_named(kind), text=text)


def _flows(use: Use) -> None:
    """Runs `/flows`, which reports the status of a project's flows."""
    use.dialogue.perform("flow_status", project=use.incoming.text.strip(" .?!") or _project(use))


def _project_and_rest(use: Use) -> tuple[str | None, str]:
    """Returns the project that a command is about, and the rest of its text.

    The text may name the project at its start, as in "in orchard," or "orchard:".
    """
    for name in projects_for(use.dialogue.tx, use.dialogue.caller):
        if found := re.match(
            rf"(?i)(?:in\s+{re.escape(name)}[,:]|{re.escape(name)}:)\s*", use.incoming.text
        ):
            return name, use.incoming.text[found.end() :]
    return _project(use), use.incoming.text


def _project(use: Use) -> str | None:
    """Returns the project of the replied-to or current task, or else the chat's own project."""
    number = use.replied_task or use.dialogue.focus.task
    task = use.dialogue.tx.get(Task, str(number)) if number else None
    return task.project if task else use.dialogue.defaults.project


COMMANDS = {
    name: Command(run, usage, summary, bare, in_groups=False)
    for name, run, usage, summary, bare in (
        (
            "affects",
            _affects,
            "affects [N or FILE]",
            "says what a change reaches",
            rf"{A_NUMBER}|\S+",
        ),
        ("health", _health, "/health [PROJECT] [now]", "says how a project stands", ""),
        (
            "remember",
            _remember,
            "/remember [KIND:] TEXT",
            "adds to a project's memory",
            NEVER_BARE,  # "Remember to run the tests" is for the agent.
        ),
        ("flows", _flows, "/flows [PROJECT]", "says how its flows stand", ""),
    )
}

"""The chat commands that ask a project's workspace. The finding is the answer to each."""

import re

from ringback_runtime.actions.scope import projects_for
from ringback_runtime.chat.commands.command import A_NUMBER, NEVER_BARE, Command, Use
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.workspace import KINDS, kind_named
from ringback_runtime.tasks.task import Task

_KIND = re.compile(rf"(?is)((?:known )?(?:{'|'.join(KINDS)}))\s*:\s*(.*)")


def _affects(use: Use) -> None:
    if re.fullmatch(A_NUMBER, use.incoming.text, re.IGNORECASE):
        use.dialogue.perform("what_it_affects", task_id=use.task_id)
    else:
        project, file = _project_and_rest(use)
        use.dialogue.perform("what_it_affects", project=project, file=file.strip("`?"))


def _health(use: Use) -> None:
    name, again = re.subn(r"(?i)(^|\s)(now|again)$", "", use.incoming.text.strip(" .?!"))
    result = use.dialogue.perform(
        "project_health", project=name or _project(use), afresh=bool(again)
    )
    if again:
        use.dialogue.say(result.words)


def _remember(use: Use) -> None:
    project, text = _project_and_rest(use)
    kind, text = found.groups() if (found := _KIND.fullmatch(text)) else ("decision", text)
    if not text:
        raise RingbackError("say what to remember, as in /remember constraint: no new dependencies")
    use.dialogue.perform("remember_for_project", project=project, kind=kind_named(kind), text=text)


def _flows(use: Use) -> None:
    use.dialogue.perform("flow_status", project=use.incoming.text.strip(" .?!") or _project(use))


def _project_and_rest(use: Use) -> tuple[str | None, str]:
    """It may open with "in orchard,"."""
    for name in projects_for(use.dialogue.tx, use.dialogue.caller):
        if found := re.match(
            rf"(?i)(?:in\s+{re.escape(name)}[,:]|{re.escape(name)}:)\s*", use.incoming.text
        ):
            return name, use.incoming.text[found.end() :]
    return _project(use), use.incoming.text


def _project(use: Use) -> str | None:
    """That of the task in hand, or else the one that the chat is tied to."""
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

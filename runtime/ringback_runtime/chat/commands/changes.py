"""The chat commands that show, check, keep, publish and undo a task's changes."""

import re
from collections.abc import Callable
from dataclasses import replace

from ringback_runtime.actions.scope import task_for
from ringback_runtime.chat.commands.command import A_NUMBER, NEVER_BARE, Command, Use, on_task
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.commit_message import split

_NO_HOOKS = r"without\s+hooks"
_CHOICE = rf"(?:on\s+(?:task\s+)?#?\d{{1,9}}|with\s+mine|anyway|{_NO_HOOKS})"


def _with_choices(action: str, choice: str, *, is_slow: bool) -> Callable[[Use], None]:
    """Makes the function of a command that may end in choices, such as "on 3" or "anyway"."""

    def run(use: Use) -> None:
        chosen: dict[str, object] = {}
        for words in re.findall(rf"\b{choice}\b", use.incoming.text, re.I):
            if number := re.search(r"\d+", words):
                chosen["on"] = int(number[0])
            else:
                chosen["_".join(words.lower().split())] = True
        rest = re.sub(rf"\b{choice}\b\W*", "", use.incoming.text, flags=re.I)
        result = use.dialogue.perform(action, task_id=(task := _task_in(use, rest)), **chosen)
        use.dialogue.mention(None if is_slow else task)
        if is_slow:
            use.dialogue.say(result.words, task=task)

    return run


def _message(use: Use) -> None:
    """Runs `message`, which shows a task's commit message, or sets it to the words that follow."""
    task, text = _task_and_words(use)
    subject, body = split(text)
    if subject:
        use.dialogue.perform("set_commit_message", task_id=task, subject=subject, body=body or None)
    else:
        use.dialogue.perform("show_commit_message", task_id=task)
    use.dialogue.mention(task)


def _description(use: Use) -> None:
    """Runs `/description`, which sets the description of a task's pull request."""
    task, text = _task_and_words(use)
    if not text:
        raise RingbackError("give the task's number after /description, and then the text")
    use.dialogue.perform("set_commit_message", task_id=task, description=text)
    use.dialogue.mention(task)


def _task_and_words(use: Use) -> tuple[int, str]:
    """Returns the task that a command means, and the words after any number for it."""
    number = re.match(r"(?i)(?:(?:task\s+)?#?\d+[.:]?(?:\s+|$))?", use.incoming.text)
    assert number
    return _task_in(use, number[0]), use.incoming.text[number.end() :]


def _task_in(use: Use, text: str) -> int:
    """Returns the task that a command would mean if only `text` followed its name."""
    named = replace(use, incoming=replace(use.incoming, text=text.strip())).task_id
    return task_for(use.dialogue.tx, use.dialogue.caller, named).id


COMMANDS = {
    name: Command(run, f"{name} [N]", summary, A_NUMBER, in_groups=False)
    for name, run, summary in (
        ("diff", on_task("show_diff", mentions=True), "shows what a task changed"),
        ("check", on_task("run_check", is_slow=True, mentions=True), "runs the project's check"),
        ("proof", on_task("get_task_proof", is_slow=True, mentions=True), "gives a task's proof"),
        ("undo", on_task("undo_task"), "puts a task's files back"),
        ("report", on_task("send_report", mentions=True), "sends a link to a task's report"),
        ("redo", on_task("redo_task"), "undoes an undo"),
        ("ignored", on_task("bring_ignored_files"), "applies its changes to ignored files"),
        ("message", _message, "shows its commit message; /message N TEXT changes it"),
    )
} | {
    "keep": Command(
        _with_choices("keep_changes", _NO_HOOKS, is_slow=False),
        "keep [N]",
        "commits a task's changes",
        rf"{A_NUMBER}|(task\s+)?#?\d+\W?\s+{_NO_HOOKS}\W?",
        in_groups=False,
    ),
    "pr": Command(
        _with_choices("open_pull_request", _CHOICE, is_slow=True),
        "pr [N]",
        "opens a pull request",
        rf"{A_NUMBER}|(task\s+)?#?\d+(\W?\s+{_CHOICE})+\W?",
        in_groups=False,
    ),
    "description": Command(
        _description,
        "/description N TEXT",
        "changes its pull request's description",
        NEVER_BARE,
        in_groups=False,
    ),
}

"""The chat command that ties a chat to a project, and takes a tap on "Which project?"."""

from ringback_runtime.actions.scope import projects_for
from ringback_runtime.channels.chat import LONGEST_SAYS, Button
from ringback_runtime.chat.batches.batch import Target
from ringback_runtime.chat.batches.collect import open_batch
from ringback_runtime.chat.batches.targets import settle, take_tap
from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.fuzzy_names import is_close, letters_of, spelt_as

_MOST_SUGGESTED = 5


def _project(use: Use) -> None:
    """Runs `project`, which shows, sets or clears the project for new tasks in this chat."""
    dialogue, typed = use.dialogue, use.incoming.text
    if take_tap(dialogue, typed):
        return
    names = projects_for(dialogue.tx, dialogue.caller)
    choices = "" if dialogue.place.is_group else f" The projects are: {', '.join(names) or 'none'}."
    if not typed:
        dialogue.say(_tie_in_words(dialogue) + choices)
    elif dialogue.caller.project:
        raise RingbackError("only a paired sender can change the project")
    elif len(right := spelt_as(typed, names)) == 1:
        _tie(dialogue, right[0])
    elif letters_of(typed) in ("none", "off"):
        dialogue.focus.project = None
        dialogue.save()
        dialogue.say(_tie_in_words(dialogue))
    else:
        close = [] if dialogue.place.is_group else [n for n in names if is_close(typed, n)]
        buttons = [Button(label=name, says=f"/project {name}") for name in close[:_MOST_SUGGESTED]]
        buttons = [each for each in buttons if len(each.says.encode()) <= LONGEST_SAYS]
        dialogue.say(f"There is no such project.{choices}", buttons=buttons)


def _tie(dialogue: Dialogue, project: str) -> None:
    """Ties the chat to a project and says so. A message that waits for a project goes there."""
    batch = open_batch(dialogue)
    dialogue.focus.project = project
    if batch and not (batch.task or batch.project or batch.desk_session):
        settle(dialogue, batch, Target(project=project))
        dialogue.say(f"New tasks here go to {project}, starting with that one.")
    else:
        dialogue.turn_to(None)
        dialogue.say(f"New tasks here go to {project}. Your next message starts one.")


def _tie_in_words(dialogue: Dialogue) -> str:
    current = dialogue.defaults.project
    return f"New tasks here go to {current}." if current else "No project is tied here."


COMMANDS = {
    "project": Command(
        _project,
        "project [NAME]",
        'ties this chat or topic to a project; "project off" unties it',
        r"[^\s?]*",
    ),
}

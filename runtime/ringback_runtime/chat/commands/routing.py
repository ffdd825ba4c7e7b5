"""The chat commands that say where messages go."""

from ringback_runtime.actions.scope import projects_for
from ringback_runtime.chat.batches.collect import give_project
from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.errors import RingbackError


def _project(use: Use) -> None:
    """Runs `project`, which shows or sets the project for new tasks in this chat."""
    dialogue, typed = use.dialogue, use.incoming.text.casefold().rstrip(".")
    names = projects_for(dialogue.tx, dialogue.caller)
    choices = "" if dialogue.place.is_group else f" The projects are: {', '.join(names) or 'none'}."
    if not typed:
        current = dialogue.defaults.project
        opening = f"New tasks here go to {current}." if current else "No project is tied here."
        dialogue.say(opening + choices)
    elif dialogue.caller.project:
        raise RingbackError("only a paired sender can change the project")
    elif (name := next((each for each in names if each.casefold() == typed), None)) is None:
        dialogue.say(f"There is no such project.{choices}")
    elif not give_project(dialogue, name):
        dialogue.turn_to(None)
        dialogue.say(f"New tasks here go to {name}. Your next message starts one.")


COMMANDS = {
    "project": Command(_project, "project [NAME]", "ties this chat or topic to a project", r"\S*"),
}

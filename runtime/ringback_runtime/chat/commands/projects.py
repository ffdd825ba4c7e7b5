"""The chat commands that list the projects, and add to them."""

from ringback_runtime.chat.commands.command import Command, Use


def _projects(use: Use) -> None:
    """Runs `projects`, which lists the projects and marks the one that new tasks go to."""
    dialogue = use.dialogue
    names, current = dialogue.perform("list_projects").data["projects"], dialogue.defaults.project
    listed = ", ".join(f"{name} (new tasks go here)" if name == current else name for name in names)
    dialogue.say(f"The projects are: {listed}." if names else "There are no projects yet.")


COMMANDS = {"projects": Command(_projects, "projects", "lists the projects", in_groups=False)}

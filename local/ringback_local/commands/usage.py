"""Prints the overview that `ringback --help` gives. It fits one screen, and loads no command."""

import textwrap
from collections.abc import Iterable, Mapping

_WIDTH = 80
_FIRST = {
    "demo": "Watch a whole task, by phone and in chat. It needs no account.",
    "setup": "Add your model's key, a project, and a phone or chat app.",
    "serve": "Run Ringback, until you stop it.",
    "open": "Print a link that signs a browser in to your page.",
    "doctor": "Check everything, and say how to fix what is wrong.",
}
_EVERYDAY_GROUPS = {
    "task": "Start, follow, keep and undo tasks.",
    "project": "Choose the folders in which tasks may work.",
    "config": "Read and change settings.",
}


def print_overview(
    commands: Iterable[str], groups: Iterable[str], for_contributors: Iterable[str]
) -> None:
    """Describes what a newcomer needs, and names every other command and group."""
    print("Usage: ringback COMMAND [--help]\n\nStart here:")
    print_rows(_FIRST)
    print("\nGroups, as in `ringback task list`. A group's name alone lists its commands:")
    print_rows(_EVERYDAY_GROUPS)
    _print_names("  Also:", set(groups) - _EVERYDAY_GROUPS.keys())
    print()
    _print_names("Other commands:", set(commands) - _FIRST.keys())
    _print_names("For contributors:", for_contributors)
    print("`ringback --list` describes every command, and `--version` names this release.")


def print_rows(descriptions: Mapping[str, str]) -> None:
    """Prints names and their descriptions in two columns, wrapped to the screen."""
    width = max(map(len, descriptions)) + 2
    for name, description in descriptions.items():
        label = f"  {name:{width}}"
        print(textwrap.fill(label + description, _WIDTH, subsequent_indent=" " * len(label)))


def _print_names(label: str, names: Iterable[str]) -> None:
    """Prints a label and then the sorted names, or nothing if there are none."""
    if listed := ", ".join(sorted(names)):
        print(textwrap.fill(f"{label} {listed}", _WIDTH, subsequent_indent="  "))

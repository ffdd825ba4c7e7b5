"""Expands a slash command for an agent that has none of its own, and answers an unknown one.

Claude Code runs its commands itself. Codex expands its prompts only at its own terminal, so
Ringback reads them, and skills too, from the owner's folder and home, and never from the copy.
"""

import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ringback_local.machine.agent_folders import claude_folder, codex_folder, home_folder
from ringback_runtime.policy.places import Places
from ringback_runtime.tasks.slash_commands import SlashCommand, mistyped_for
from ringback_runtime.text.wording import shortened

if TYPE_CHECKING:
    from ringback_local.agents.run_site import RunSite  # Not for a driver's start.

_FOLDERS = (".claude", ".agents", ".codex")
_IN_A_FOLDER = re.compile(r"(?:prompts|commands)/([^/]+)\.md|skills/([^/]+)/SKILL\.md")
_HEADER = re.compile(r"\A---\n.*?\n---\n", re.S)
_PLACEHOLDER = re.compile(r"\$(\$|[1-9]|[A-Z][A-Z0-9_]*)")


def refusal_of(command: SlashCommand, known: Collection[str]) -> str | None:
    """Returns why a command that is not `known` goes no further, or None to pass it on as words.

    A sentence can start with a slash too, as in "/login returns an error".
    """
    close = mistyped_for(command.name, known)
    if command.arguments and not close:
        return None
    listed = shortened(", ".join(f"/{name}" for name in sorted(known)), 250)
    advice = f"Did you mean /{close}?" if close else listed and f"These can be used: {listed}"
    return f"There is no command /{command.name}, so nothing was done. {advice}".strip()


def passed_as_words(command: SlashCommand) -> str:
    return f"There is no command /{command.name}, so the agent was given that as ordinary words."


def stored_prompts(
    site: "RunSite", inherited: Mapping[str, str], *, is_shared: bool
) -> dict[str, Path]:
    """Returns the file of each prompt and skill that a task may be asked to follow, by its name."""
    files: list[tuple[str, Path]] = []
    if not is_shared:
        moved = {".claude": claude_folder(inherited), ".codex": codex_folder(inherited)}
        for name in _FOLDERS:
            folder = moved.get(name, home_folder(inherited) / name)
            for pattern in ("commands/*.md", "prompts/*.md", "skills/*/SKILL.md"):
                files += ((str(each.relative_to(folder)), each) for each in folder.glob(pattern))
    view, places = site.view, site.places
    for folder in (each / name for each in (view.top, view.project) for name in _FOLDERS):
        inside = f"{folder.relative_to(view.top)}/"
        owned = (each for each in view.agent_files if each.startswith(inside))
        files += ((path.removeprefix(inside), view.agent_files[path]) for path in owned)
    matched = ((_IN_A_FOLDER.fullmatch(path), file) for path, file in files)
    return {
        found[1] or found[2]: file
        for found, file in matched
        if found and file.is_file() and not _is_secret(file.resolve(), places)
    }


def expanded(command: SlashCommand, file: Path) -> str:
    """Returns the words that have an agent follow a stored prompt, with its arguments filled in."""
    try:
        words = shlex.split(command.arguments)
    except ValueError:
        words = command.arguments.split()
    values = dict(word.split("=", 1) for word in words if "=" in word)
    values |= {str(number): word for number, word in enumerate(words, start=1)}
    values |= {"ARGUMENTS": command.arguments, "$": "$"}
    text = _HEADER.sub("", file.read_text("utf-8-sig", "replace"))
    if file.name != "SKILL.md":
        text = _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)
    else:
        text = text.replace("$ARGUMENTS", command.arguments)
    return f"That message runs the command /{command.name}, from {file}. Do as it says:\n\n{text}"


def _is_secret(file: Path, places: Places) -> bool:
    return places.is_credential(file) or places.is_private(file)

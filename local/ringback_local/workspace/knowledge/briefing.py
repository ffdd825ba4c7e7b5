"""Builds the briefing that an agent starts with, in a task or in the owner's own session."""

from collections.abc import Iterable

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.git_hooks import own_command
from ringback_local.workspace.knowledge.guidance import Guidance
from ringback_local.workspace.knowledge.memory import Memory
from ringback_local.workspace.templates import rendered
from ringback_runtime.text.literal import visible

_MOST_RELEVANT = 8
_LONGEST_SECTION = 4000


def briefing(workspace: Workspace, request: str) -> str:
    """Returns the Markdown briefing for an agent that is about to work on `request`.

    It has the constraints, rules and skills, and the other memory entries that share words with the
    request.
    """
    workspace.require()
    sections: dict[str, Iterable[str]] = {}
    if workspace.has("memory"):
        memory = Memory(workspace)
        accepted = memory.with_status("accepted")
        found = memory.search(request, accepted)
        binding = [each for each in (*found, *accepted) if each.kind == "constraint"]
        others = [each for each in found if each.kind != "constraint"][:_MOST_RELEVANT]
        sections["Constraints"] = dict.fromkeys(each.text for each in binding)
        sections["From its memory"] = (f"{each.kind.capitalize()}: {each.text}" for each in others)
    if workspace.has("skills"):
        guidance = Guidance(workspace)
        sections["Rules"] = (
            rule.body if len(rule.body) < _LONGEST_SECTION / 2 else f"Read {rule.path}."
            for rule in guidance.rules
        )
        sections["Skills. Read one when it fits the work"] = (
            f"{skill.path}: {skill.field('description')}" for skill in guidance.skills
        )
    fitted = {heading: _fitted(workspace, texts) for heading, texts in sections.items()}
    return rendered("briefing.md", sections=fitted, ringback=own_command())


def _fitted(workspace: Workspace, texts: Iterable[str]) -> list[str]:
    """Returns the texts that fit in one section of the briefing, and a count of any left out.

    A text that the scan flags is left out too, since it may have come by a merge that no scan saw.
    """
    lines, left, missed = [], _LONGEST_SECTION, 0
    for text in texts:
        if len(text) > left or workspace.scanner.hits(text):
            missed += 1
        else:
            lines.append(visible(text).replace("\n", "\n  "))
            left -= len(text)
    if missed:
        lines.append(f"({missed} more, left out here. Read them in .metaproject.)")
    return lines

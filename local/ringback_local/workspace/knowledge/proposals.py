"""Files what a task's agent proposed, as drafts."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ringback_local.agents.toolkit.files import read
from ringback_local.agents.toolkit.tool import ToolError
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.knowledge.memory import Memory
from ringback_local.workspace.knowledge.wiki import Wiki
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.evidence import counted

_MOST_PROPOSALS = 5


def file_proposals(
    workspace: Workspace, folder: Path, source: str, redact: Callable[[str], str]
) -> str:
    """Returns a sentence for the owner, if there is anything to say."""
    filed, files = 0, []
    with suppress(OSError):
        files = sorted(islice(folder.glob("*.md"), 100))
    refused = len(files[_MOST_PROPOSALS:])
    for file in files[:_MOST_PROPOSALS]:
        try:
            text = read(file).decode("utf-8-sig")
            workspace.require_clean(text, "that")
            filed += _file(workspace, re.split(r"[\W\d_]", file.name)[0], redact(text), source)
        except (OSError, RingbackError, ToolError, ValueError):
            refused += 1
    said = [f"It proposed {counted(filed, 'draft').lower()} for the workspace."] * bool(filed)
    said += [f"{counted(refused, 'proposal')} for the workspace had to be refused."] * bool(refused)
    return " ".join(said)


def _file(workspace: Workspace, kind: str, text: str, source: str) -> bool:
    if kind == "page":
        wiki = Wiki(workspace)
        return wiki.propose(text, source).path not in wiki.pages
    return Memory(workspace).add(kind, text, source=source).is_new

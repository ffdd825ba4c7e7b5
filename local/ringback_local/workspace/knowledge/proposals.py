"""Files what a task's agent proposed, as drafts."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ringback_local.machine.guarded_files import ToolError, read
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.knowledge.memory import Memory
from ringback_local.workspace.knowledge.wiki import Wiki
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.wording import counted

_MOST_PROPOSALS, _LONGEST_PAGE = 5, 20_000


def file_proposals(workspace: Workspace, folder: Path, source: str) -> str:
    """Returns a sentence for the owner, if there is anything to say."""
    filed, files = 0, []
    with suppress(OSError):
        files = sorted(islice(folder.glob("*.md"), 100))
    refused = len(files[_MOST_PROPOSALS:])
    for file in files[:_MOST_PROPOSALS]:
        try:
            text = read(file).decode("utf-8-sig")
            filed += _file(workspace, re.split(r"[\W\d_]", file.name)[0], text, source)
        except (OSError, RingbackError, ToolError, ValueError):
            refused += 1
    said = [f"It proposed {counted(filed, 'draft').lower()} for the workspace."] * bool(filed)
    said += [f"{counted(refused, 'proposal')} for the workspace had to be refused."] * bool(refused)
    return " ".join(said)


def _file(workspace: Workspace, kind: str, text: str, source: str) -> bool:
    if kind == "page":
        if not 0 < len(text.strip()) <= _LONGEST_PAGE:
            raise RingbackError("it is empty, or too long")
        wiki = Wiki(workspace)
        return wiki.propose(text, source).path not in wiki.pages
    return Memory(workspace).add(kind, text, source=source).is_new

"""Saves the memory entries and wiki pages that a task's agent proposed, as drafts."""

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
    """Saves the proposals in `folder` as drafts, and returns a summary for the owner, or ""."""
    filed, files = 0, []
    with suppress(OSError):
        files = sorted(islice(folder.glob("*.md"), 100))
    refused = len(files[_MOST_PROPOSALS:])
    for file in files[:_MOST_PROPOSALS]:
        try:
            text = read(file).decode("utf-8-sig")
            kind = re.split(r"[\W\d_]", file.name)[0]
            if _save_draft(workspace, kind, text, source):
                filed += 1
        except (OSError, RingbackError, ToolError, ValueError):
            refused += 1
    said = []
    if filed:
        said.append(f"It proposed {counted(filed, 'draft').lower()} for the workspace.")
    if refused:
        said.append(f"{counted(refused, 'proposal')} for the workspace had to be refused.")
    return " ".join(said)


def _save_draft(workspace: Workspace, kind: str, text: str, source: str) -> bool:
    """Saves one proposal as a draft wiki page or memory entry, and returns whether it is new."""
    if kind == "page":
        if not 0 < len(text.strip()) <= _LONGEST_PAGE:
            raise RingbackError("it is empty, or too long")
        wiki = Wiki(workspace)
        return wiki.propose(text, source).path not in wiki.pages
    return Memory(workspace).add(kind, text, source=source).is_new

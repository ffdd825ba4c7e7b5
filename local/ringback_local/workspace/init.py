"""Creates or updates a workspace's files, for `workspace.init`.

Generated files are rewritten. Files for the owner to edit are created only once. It never touches
`data/`.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.formats import (
    CONFIG,
    FORMAT,
    MANIFEST,
    MODULES,
    Config,
    Manifest,
    Module,
    damaged,
)
from ringback_local.workspace.plain_files import put
from ringback_local.workspace.templates import rendered
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE

_AGENT_FILES = ("AGENTS.md", "CLAUDE.md")
_BEGIN, _END = b"<!-- metaproject:begin -->", b"<!-- metaproject:end -->"


def modules_in(typed: str) -> list[Module]:
    """Parses a typed list of workspace modules, and refuses an unknown name."""
    names = set(re.findall(r"[^\s,;]+", typed.lower()))
    if unknown := names.difference(MODULES):
        raise RingbackError(f"{min(unknown)} is not a module; they are: {', '.join(MODULES)}")
    return [each for each in MODULES if each in names]


def set_up(workspace: Workspace, modules: Sequence[Module] = ()) -> list[str]:
    """Creates or updates the workspace's files, and returns the paths that changed.

    Everything is worked out before anything is written, so a refusal changes nothing.
    """
    earlier = workspace.manifest or Manifest(format=FORMAT, modules=list(MODULES))
    modules = list(modules or earlier.modules)
    seeds = {CONFIG: Config().as_text()}
    if "wiki" in modules:
        seeds[f"{WORKSPACE}/wiki/home.md"] = rendered("home.md")
    seeded = sorted({*earlier.seeded, *seeds})
    texts = {
        **{
            path: text
            for path, text in seeds.items()
            if path not in earlier.seeded and workspace.content(path) is None
        },
        f"{WORKSPACE}/.gitignore": "/data/\n",
        f"{WORKSPACE}/index.md": rendered("index.md", modules=modules),
        MANIFEST: Manifest(format=FORMAT, modules=modules, seeded=seeded).as_text(),
    }
    stale = {path: text for path, text in texts.items() if workspace.text(path) != text}
    blocks = _agent_files_with(workspace, rendered("block.md", modules=modules))
    for path, text in stale.items():
        workspace.write(path, text)
    for file, content in blocks.items():
        put(file, content)
    return [*stale, *(file.relative_to(workspace.root).as_posix() for file in blocks)]


def _agent_files_with(workspace: Workspace, block: str) -> dict[Path, bytes]:
    """Returns the new content of AGENTS.md and CLAUDE.md, for each that lacks this `block`."""
    changed = {}
    for name in _AGENT_FILES:
        before = workspace.content(name) or b""
        if (after := _with_block(before, block.encode(), name)) != before:
            changed[workspace.place(name)] = after
    return changed


def _with_block(content: bytes, block: bytes, name: str) -> bytes:
    """Returns a file's content with `block` between Ringback's markers, added or replaced.

    It works in bytes, so that the owner's text is kept whatever its encoding.
    """
    if b"\0" in content:
        raise damaged(name, "it is not saved as UTF-8")
    ending = found[0] if (found := re.search(rb"\r\n?|\n", content)) else b"\n"
    marked = (_BEGIN + b"\n" + block + _END).replace(b"\n", ending)
    begins, ends = _marker_offsets(_BEGIN, content), _marker_offsets(_END, content)
    if not begins and not ends:
        if not content:
            return marked + ending
        gap = ending if content.endswith((b"\n", b"\r")) else ending * 2
        return content + gap + marked + ending
    if (len(begins), len(ends)) != (1, 1) or ends < begins:
        raise damaged(name, f"it needs one line {_BEGIN.decode()} and then one {_END.decode()}")
    return content[: begins[0]] + marked + content[ends[0] + len(_END) :]


def _marker_offsets(mark: bytes, content: bytes) -> list[int]:
    """Returns the offset of each occurrence of `mark` that is on a line of its own.

    So a marker that the owner mentions in a sentence does not count.
    """
    pattern = rb"(?:^|[\r\n])(?:\xef\xbb\xbf)?[ \t]*(%b)(?=[ \t]*(?:[\r\n]|\Z))" % mark
    return [each.start(1) for each in re.finditer(pattern, content)]

"""Tells which of a task's changed files a tool wrote, so that a review can fold them."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from ringback_local.changes.folder import Folder
from ringback_local.changes.git import listing
from ringback_local.changes.records import folders_above
from ringback_local.machine import guarded_files

_NAME = re.compile(
    r"""(?:^|/)(?:
          [^/]*\.lock(?:b|file)? | (?:package-lock|npm-shrinkwrap|packages\.lock)\.json
        | pnpm-lock\.yaml | pylock(?:\.[^/]+)?\.toml | go(?:\.work)?\.sum | Package\.resolved
        | \.terraform\.lock\.hcl | \.pnp\.[^/]*js
        | [^/]*[.-]min\.(?:[cm]?js|css) | [^/]*\.(?:[cm]?js|css|d\.ts)\.map
        | [^/]*\.pb\.(?:go|cc|h|swift) | [^/]*_pb2(?:_grpc)?\.pyi? | [^/]*\.(?:g|freezed)\.dart
        | [^/]*[._]generated\.\w+ | [^/]*\.[dD]esigner\.cs
    )\Z""",
    re.VERBOSE,
)
_MAY_BE_MINIFIED = (".js", ".mjs", ".cjs", ".css")
_MINIFIED_LINE = 1000


def generated_among(folder: Folder, paths: Collection[str]) -> set[str]:
    """Returns the paths that are generated, by their names or by `linguist-generated`.

    Attributes do not count if the task changed any, since it could fold its own work away.
    """
    found = set(filter(_NAME.search, paths))
    history = folder.history("")
    if history is None or any(each.endswith(".gitattributes") for each in paths):
        return found
    if not any(_marks_any(folder.top / each) for each in ("", *folders_above(paths))):
        return found
    asking = ("check-attr", "-z", "--stdin", "linguist-generated")
    said = os.fsdecode(history.git.attempt(*asking, given=listing(paths)).stdout).split("\0")
    values = dict(zip(said[::3], said[2::3], strict=False))
    found -= {path for path, value in values.items() if value in ("unset", "false")}
    return found | {path for path, value in values.items() if value in ("set", "true")}


def _marks_any(folder: Path) -> bool:
    """Returns whether a folder's attributes speak of generated files. Few do, which saves a git."""
    try:
        return b"linguist-generated" in guarded_files.read(folder / ".gitattributes")
    except (OSError, guarded_files.ToolError):
        return False


def is_minified(path: str, hunks: str) -> bool:
    """Returns whether these are the hunks of a script or stylesheet of very long lines."""
    return path.endswith(_MAY_BE_MINIFIED) and len(hunks) > _MINIFIED_LINE * (hunks.count("\n") + 1)

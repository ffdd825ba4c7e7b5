"""Puts a repository's files, or what is staged, through the scan."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.plain_files import Unreadable
from ringback_local.workspace.scan.scanner import Hit
from ringback_runtime.policy.places import has_credential_name

_LARGEST_SCANNED = 20 << 20


@dataclass
class Sweep:
    hits: dict[str, list[Hit]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def lines(self) -> list[str]:
        return [f"{at}:{hit.line}: {hit.what}" for at, hits in self.hits.items() for hit in hits]


def sweep(workspace: Workspace, paths: Iterable[str], *, only_secrets: bool = False) -> Sweep:
    sources = workspace.sources
    present = (path for path in paths if path in sources.everything)
    return _sweep(workspace, present, lambda at: sources.read(at, _LARGEST_SCANNED), only_secrets)


def sweep_staged(workspace: Workspace, *, only_secrets: bool = False) -> Sweep:
    git = workspace.git
    options = ("--name-only", "--relative", "--no-renames", "--diff-filter=d")
    staged = git.names("diff", "--cached", *options)

    def read(path: str) -> bytes:
        return git.output("cat-file", "blob", f":./{path}").encode(errors="replace")

    return _sweep(workspace, staged, read, only_secrets)


def _sweep(
    workspace: Workspace, paths: Iterable[str], read: Callable[[str], bytes], only_secrets: bool
) -> Sweep:
    found, scanner = Sweep(), workspace.scanner
    for path in filterfalse(workspace.config.scan.skips, paths):
        try:
            text = read(path).decode("utf-8-sig", "replace")
        except Unreadable as why:
            found.skipped[path] = str(why)
            continue
        if "\0" in text:  # Binary or UTF-16. Only a secret is distinct enough to tell from noise.
            hits = scanner.secrets(text.replace("\0", ""))
        else:
            hits = scanner.secrets(text) if only_secrets else scanner.hits(text)
        if not hits and has_credential_name(Path(workspace.root, path)):
            hits = [Hit(1, "secret", "a file of credentials, which git does not ignore")]
        if hits:
            found.hits[path] = hits
    return found

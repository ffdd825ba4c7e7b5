"""Runs the scan over a repository's files, or over what is staged."""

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
class ScanResult:
    """The result of scanning files: the hits in each, and why any were skipped."""

    hits: dict[str, list[Hit]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def lines(self) -> list[str]:
        """Returns a `path:line: description` line for each hit."""
        return [f"{at}:{hit.line}: {hit.what}" for at, hits in self.hits.items() for hit in hits]


def scan_files(
    workspace: Workspace, paths: Iterable[str], *, only_secrets: bool = False
) -> ScanResult:
    """Scans those of `paths` that are ordinary files in the working tree."""
    sources = workspace.sources
    present = (path for path in paths if path in sources.everything)
    return _scan(workspace, present, lambda at: sources.read(at, _LARGEST_SCANNED), only_secrets)


def scan_staged(workspace: Workspace, *, only_secrets: bool = False) -> ScanResult:
    """Scans the staged version of each file that the next commit would add or change."""
    git = workspace.git
    options = ("--name-only", "--relative", "--no-renames", "--diff-filter=d")
    staged = git.names("diff", "--cached", *options)

    def read(path: str) -> bytes:
        return git.output("cat-file", "blob", f":./{path}").encode(errors="replace")

    return _scan(workspace, staged, read, only_secrets)


def _scan(
    workspace: Workspace, paths: Iterable[str], read: Callable[[str], bytes], only_secrets: bool
) -> ScanResult:
    """Scans each path's content, as given by `read`, except for paths that the config skips."""
    found, scanner = ScanResult(), workspace.scanner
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

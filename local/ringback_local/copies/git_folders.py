"""Gives a copy a repository of its own, and reads back what a task did in it.

A task can write anything there, so once it has run, git is never run in it outside the sandbox.
"""

import hashlib
import os
import re
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ringback_local.changes.folder import STASH
from ringback_local.changes.history import UNDER_WAY, History
from ringback_local.copies.trees import remove, walk_own

Settings = list[tuple[str, str]]

_ABOUT_THE_FOLDER = re.compile(
    r"core\.(?:worktree|bare|fsmonitor|untrackedcache)$|include(?:if\..*)?\.path$"
    r"|extensions\.(?:worktreeconfig|refstorage)$|lfs\.storage$|maintenance\."
)
_PRIVATE = re.compile(
    r"(?:credential|http|url|sendemail|imap|github|safe)\.|.*(?:token|passw|secret|apikey)[^.]*$"
    r"|core\.(?:sshcommand|askpass|editor|pager|excludesfile|attributesfile|hookspath)$"
    r"|(?:pager|sequence|gpg)\.(?!format$)|commit\.template$|remote\..*\.(?:proxy|vcs|.*pack)$"
)
_FOR_THE_COPY = [
    *(("core.checkStat", "minimal"), ("core.trustctime", "false"), ("gc.auto", "0")),
    *((f"gpg.{kind}.program", "ringback-sign") for kind in ("openpgp", "ssh", "x509")),
]
_UNSIGNED = [(key, "false") for key in ("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated")]
# Git LFS writes these by itself when it first runs, so they are none of the task's doing.
LFS_HOOK = re.compile(r'#!/bin/sh\ncommand -v git-lfs .*\ngit lfs [a-z-]+ "\$@"\s*')
_STATE = re.compile(r"[A-Z_]+_(?:HEAD|MSG|MODE)|index|sharedindex\..*|rebase-.*|sequencer")
_SHARED = ("shallow", "info/exclude", "info/attributes", "logs/refs/stash")
_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_REF = re.compile(r"refs/(?:heads|tags)/(?!.*(?:\.\.|@\{|\.lock$))[^\0- ~^:?*[\\\x7f]+")
_LARGEST_READ = 256 << 20


@dataclass
class RepositoryState:
    """A repository's branch, refs, hooks and remotes at one moment."""

    branch: str
    refs: dict[str, str]
    """The object ids of branches, tags, the stash's entries and HEAD."""
    is_midway: bool
    controls: str
    """A digest of the repository's hooks and remotes."""


def build(
    history: History, own: Path, inside: str, only: dict[str, str] | None, *, may_sign: bool
) -> None:
    """Creates the git folder `own` with the owner's refs, index, hooks and settings.

    It gets no objects and no credentials. Given `only` some refs, it gets nothing that names
    another commit, such as the stash's log or ORIG_HEAD.
    """
    remove(own)
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "logs/refs"):
        (own / name).mkdir(parents=True)
    theirs, shared = history.folders
    for source in theirs.iterdir():
        if _STATE.fullmatch(source.name):
            copy = shutil.copytree if source.is_dir() else shutil.copy2
            copy(source, own / source.name)
    for source, name in (*((shared, each) for each in _SHARED), (theirs, "info/sparse-checkout")):
        with suppress(FileNotFoundError):
            shutil.copyfile(source / name, own / name)
    refs, branch = history.refs() if only is None else dict(only), history.branch()
    head = refs.pop("HEAD", "")
    settings = _for_copy(settings_of(history), inside) + _with_files(history, own)
    if only is not None:
        needed = (*UNDER_WAY, "MERGE_MSG", "REBASE_HEAD") if history.is_midway() else ()
        past = [
            each for each in (*own.glob("*_HEAD"), *own.glob("*_MSG")) if each.name not in needed
        ]
        for file in (*past, *own.glob("rebase-*/autostash"), own / "logs/refs/stash"):
            remove(file)
    if not may_sign:
        settings += _UNSIGNED
    _write(own / "HEAD", f"{head}\n" if branch == "HEAD" else f"ref: {branch}\n")
    _write(own / "packed-refs", "".join(f"{commit} {name}\n" for name, commit in refs.items()))
    _write(own / "config", as_config(settings))


def ids_under_way(history: History) -> list[str]:
    """Lists the commits that the owner's unfinished merge, rebase, cherry-pick or revert needs."""
    names = (*UNDER_WAY, "rebase-*/onto", "rebase-*/orig-head")
    files = (file for name in names for file in history.folders[0].glob(name) if file.is_file())
    return [commit for file in files for commit in re.findall(_ID, file.read_text())]


def settings_of(history: History) -> Settings:
    """Returns the owner's git settings, less those tied to where the repository is on disk."""
    return [(key, value) for key, value in history.settings if not _ABOUT_THE_FOLDER.match(key)]


def as_config(settings: Settings) -> str:
    """Returns settings as the text of a git config file."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        middle, dot, name = rest.rpartition(".")
        lines.append(
            f"[{section}{f' {quoted(middle)}' if dot else ''}]\n\t{name} = {quoted(value)}\n"
        )
    return "".join(lines)


def read(own: Path) -> RepositoryState | None:
    """Reads a copy's git folder without running git. Returns None if it is not a repository now.

    Links, special files and `objects/info` files in it are deleted first. No process of the task's
    may be running.
    """
    if own.resolve() != own or not own.is_dir():
        return None
    files = walk_own(own)
    for path, status in files.items():
        is_plain = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
        if not is_plain or path.startswith("objects/info/"):
            remove(own / path)  # A link could lead outside the copy, and a pipe could block.

    def text(name: str) -> str:
        with suppress(OSError), (own / name).open("rb") as file:
            return os.fsdecode(file.read(_LARGEST_READ))
        return ""

    packed = re.findall(rf"^({_ID}) (.+)$", text("packed-refs"), re.M)
    loose = ((text(path).strip(), path) for path in files if path.startswith("refs/"))
    refs = {n: c for c, n in (*packed, *loose) if _REF.fullmatch(n) and re.fullmatch(_ID, c)}
    refs |= {STASH + c: c for c in re.findall(rf"^{_ID} ({_ID}) ", text("logs/refs/stash"), re.M)}
    head = text("HEAD").strip().removeprefix("ref: ")
    if re.fullmatch(_ID, head):
        refs["HEAD"], head = head, "HEAD"
    elif not _REF.fullmatch(head):
        return None
    elif head in refs:
        refs["HEAD"] = refs[head]
    hooks = ((path, text(path)) for path in sorted(files) if path.startswith("hooks/"))
    controls = [(path, script) for path, script in hooks if not LFS_HOOK.fullmatch(script)]
    controls += re.findall(
        r"^\s*((?:push)?url|hookspath) = \"?(.*?)\"?$", text("config"), re.M | re.I
    )
    digest = hashlib.sha256(ascii(controls).encode()).hexdigest()
    return RepositoryState(head, refs, any((own / name).exists() for name in UNDER_WAY), digest)


def _for_copy(settings: Settings, inside: str) -> Settings:
    """Returns the git settings for a copy: the owner's, less credentials and private ones.

    The settings that it adds make Ringback speak to the remotes, and sign, on the copy's behalf.
    """

    def public() -> Iterator[tuple[str, str]]:
        for key, value in settings:
            if not _PRIVATE.match(key):
                yield key, re.sub(r"(https?://)[^/@\s]*@", r"\1", value)
            if re.fullmatch(r"remote\..*\.url", key):
                yield f"{key.removesuffix('url')}vcs", "ringback"

    return [*public(), *_FOR_THE_COPY, ("ringback.repository", inside)]


def _with_files(history: History, own: Path) -> Settings:
    """Copies the owner's hooks, and global ignore and attribute rules, into the git folder `own`.

    Hooks that are files of the project run from the copy. Returns any setting needed for that.
    """
    top, hooks = history.git.folder, history.hooks
    usual = Path(history.git.environment.get("XDG_CONFIG_HOME") or "~/.config", "git")
    for setting, name, target in (
        ("core.excludesfile", "ignore", "exclude"),
        ("core.attributesfile", "attributes", "attributes"),
    ):
        with suppress(OSError):
            rules = history.path_in(setting, usual / name).read_bytes()
            file = own / "info" / target
            file.write_bytes(rules + b"\n" + (file.read_bytes() if file.exists() else b""))
    if hooks.is_relative_to(top) and ".git" not in hooks.relative_to(top).parts:
        return [("core.hooksPath", str(hooks.relative_to(top)))]
    (own / "hooks").mkdir()
    for hook in hooks.glob("*"):
        if hook.is_file() and hook.suffix != ".sample":
            if (real := hook.resolve()).is_relative_to(top) and ".git" not in real.parts:
                _write(own / "hooks" / hook.name, _script_that_runs(real.relative_to(top)))
                (own / "hooks" / hook.name).chmod(0o755)
            else:
                shutil.copy(hook, own / "hooks")
    return []


def _script_that_runs(script: Path) -> str:
    """Returns the text of a hook that just runs this script of the project's."""
    return f'#!/bin/sh\nexec {shlex.quote(f"./{script}")} "$@"\n'


def _write(file: Path, text: str) -> None:
    file.write_bytes(os.fsencode(text))

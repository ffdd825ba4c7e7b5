"""Fetches, pushes and signs for a task, with the owner's credentials and git settings.

git runs in an empty repository that has those settings, so that it reads nothing which the task
has written, and writes nothing to the owner's.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Annotated

from pydantic import BaseModel, Field

from ringback_local.changes.git import Git
from ringback_local.changes.history import History, as_alternates, copy_large_files
from ringback_local.copies.git_folders import as_config, settings_of
from ringback_local.copies.shared_history import SharedHistory
from ringback_local.machine.route import Route
from ringback_runtime.errors import RingbackError

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
Ref = Annotated[str, Field(pattern=r"^(HEAD|[0-9a-f]{40,64}|refs/[^\x00- :^~?*\[\\]+)$")]

ApprovePush = Callable[[str, str, list[str]], AbstractContextManager[None]]
"""Takes a push's command, repository folder and commits, and raises unless it is allowed."""

_QUIETLY = ("--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_SIGNING_SECONDS = 60
_LISTED = "listed"


class Update(BaseModel):
    """The change that a push makes to one ref."""

    source: Ref | None
    commit: Id | None
    """The commit to push. None deletes the target."""
    target: Ref
    is_forced: bool
    seen: Id | None
    """The commit at which the task saw the target. A forced push fails if it has moved since."""


class Remotes:
    """Fetches, pushes and signs for one repository of a task's copy, as the owner."""

    def __init__(
        self,
        history: History,
        inside: str,
        git_dir: Path,
        objects: Path,
        shared: SharedHistory | None,
        route: Route,
    ) -> None:
        self.history, self.inside = history, inside
        self.shared = shared
        """What the copy reads in place of the owner's objects, if it is a group's or the API's."""
        self.objects = objects
        """The folder that fetched objects go to. The copy reads it, so has them at once."""
        self._git_dir, self._route = git_dir, route

    @cached_property
    def settings(self) -> dict[str, str]:
        return dict(settings_of(self.history))

    @property
    def source(self) -> Path:
        """The folder whose `objects` and `lfs` the copy reads."""
        return self.shared.folder if self.shared else self.history.folders[1]

    def seeing(self, *more: Path) -> Git:
        """Returns a `Git` that reads these folders of objects, and the owner's that the copy can.

        So a task gains no other object by naming it, and a fetch brings all that the copy lacks.
        """
        folders = as_alternates([self.source / "objects", *more])
        return self.history.wide.with_variables(GIT_ALTERNATE_OBJECT_DIRECTORIES=folders)

    def _known(self) -> dict[str, str]:
        """Returns the owner's refs whose objects the copy can read."""
        return (self.shared or self.history).refs()

    @cached_property
    def _git(self) -> Git:
        """A `Git` in an empty repository that has the owner's settings, set up on first use."""
        owners = self.history.folders[1]
        (self._git_dir / "refs").mkdir(parents=True, exist_ok=True)
        (self._git_dir / "HEAD").write_text("ref: refs/heads/none\n")
        # Only what the task asks for is fetched or pushed.
        widening = re.compile(r"remote\..*\.(?:fetch|push|mirror)$|fetch\.")
        settings = [each for each in settings_of(self.history) if not widening.match(each[0])]
        certificates = self._route.git_settings(self._git_dir / "authorities.pem")
        (self._git_dir / "config").write_bytes(os.fsencode(as_config([*certificates, *settings])))
        with suppress(FileNotFoundError):
            shutil.copyfile(owners / "shallow", self._git_dir / "shallow")
        return self.seeing().with_variables(
            GIT_DIR=self._git_dir,
            GIT_OBJECT_DIRECTORY=self.objects,
            GIT_CONFIG_GLOBAL=os.devnull,
            GIT_CONFIG_NOSYSTEM="1",
            **self._route.proxy_variables,
        )

    def listing(self, remote: str, *, for_push: bool) -> str:
        """Returns a remote's refs as git wants them from a remote helper, and records them."""
        place = self._git("remote", "get-url", "--push", remote) if for_push else remote
        said = self._git("ls-remote", "--refs" if for_push else "--symref", "--", place)
        refs: dict[str, str] = {}
        for value, name in (line.split("\t") for line in said.splitlines()):
            refs.setdefault(name, value.replace("ref: ", "@"))
        listed = "".join(f"{value} {name}\n" for name, value in refs.items())
        with (self._git_dir / _LISTED).open("ab") as file:
            file.write(os.fsencode(listed))
        return listed

    def listed(self) -> set[str]:
        """Returns every line of the ref listings that the task has been given."""
        file = self._git_dir / _LISTED
        return set(os.fsdecode(file.read_bytes()).split("\n")) if file.exists() else set()

    def fetch(self, remote: str, wanted: dict[str, str]) -> None:
        """Fetches refs into `objects`. `wanted` maps each commit to the ref that names it."""
        given = "".join(f"+{name}:refs/fetched/{commit}\n" for commit, name in wanted.items())
        options = ("--quiet", "--no-tags", "--recurse-submodules=no", "--stdin")
        self._git("fetch", *options, "--", remote, given=given)

    def fetched(self) -> list[str]:
        """Returns the commits that have been fetched for the task."""
        return list(self._refs("refs/fetched/").values())

    def push(
        self,
        remote: str,
        updates: list[Update],
        pack: IO[bytes],
        large_files: Path,
        approve: ApprovePush,
    ) -> None:
        """Takes the task's commits from `pack`, asks for approval, and pushes them.

        The commits are taken first, so that what the owner approves cannot change meanwhile.
        """
        git, commits = self._git, [each.commit for each in updates if each.commit]
        git.output("index-pack", "--stdin", "--strict", given=pack)
        copy_large_files(large_files, self._git_dir / "lfs")
        self.history.keep(git, commits, self._known().values())
        with approve(self._in_words(remote, updates), self.inside, commits):
            self._send(remote, updates, commits)

    def publish(self, remote: str, commit: str, target: str, known: dict[str, str]) -> None:
        """Pushes one of the task's own commits without force, with its large files.

        `known` gives the commits of some of the remote's branches, whose large files it has.
        """
        git, history = self._git, self.history
        # git's filter puts a large file in the owner's store as Ringback commits it.
        storage = history.folders[1] / dict(history.settings).get("lfs.storage", "lfs")
        copy_large_files(history.kept / "lfs", storage)
        if storage.is_dir():  # The setting would also move the store of a remote that is a folder.
            (self._git_dir / "lfs").symlink_to(storage)
        for name, tip in known.items():
            git("update-ref", f"refs/remotes/{remote}/{name}", tip)
        update = Update(source=commit, commit=commit, target=target, is_forced=False, seen=None)
        self._send(remote, [update], [commit])
        self.pass_on_pushes()

    def _send(self, remote: str, updates: list[Update], commits: list[str]) -> None:
        """Pushes commits that have been taken and approved, with their large files."""
        git = self._git
        if commits and "filter.lfs.clean" in self.settings and self._uses_lfs(commits):
            # It uploads what the remote's branches, as far as it knows them, do not hold.
            known = self._known().items()
            refs = "".join(f"{c} {name}\n" for name, c in known if name.startswith("refs/"))
            (self._git_dir / "packed-refs").write_bytes(os.fsencode(refs))
            git("lfs", "push", remote, *commits)
        leases = [f"--force-with-lease={e.target}:{e.seen or ''}" for e in updates if e.is_forced]
        specs = [f"{each.commit or ''}:{each.target}" for each in updates]
        git("push", *_QUIETLY, *leases, "--", remote, *specs)
        for each in updates:
            if each.commit and each.target.startswith("refs/heads/"):
                name = each.target.replace("refs/heads", f"refs/pushed/{remote}", 1)
                git("update-ref", name, each.commit)

    def pass_on_pushes(self) -> None:
        """Moves the owner's remote-tracking branches, as a push of their own would have."""
        for name, commit in self._refs("refs/pushed/").items():
            self.history.keep(self._git, [commit], self._known().values())
            self.history.receive([commit])
            self.history.git("update-ref", name.replace("pushed", "remotes", 1), commit)

    def sign(self, payload: bytes) -> str:
        """Signs a commit or a tag with the owner's key, and returns the signature.

        It refuses anything else, and refuses altogether unless the owner has git sign their own.
        """
        values, kind = self.settings, self.settings.get("gpg.format", "openpgp")
        asked = (values.get(f"{each}.gpgsign", "").lower() for each in ("commit", "tag"))
        is_wanted = not {"true", "yes", "on", "1"}.isdisjoint(asked)
        if not (is_wanted and re.match(rb"(tree|object) [0-9a-f]{40,64}\n", payload)):
            raise RingbackError("Ringback signs only commits and tags, and only if the owner's are")
        usual = {"ssh": "ssh-keygen", "x509": "gpgsm"}.get(kind) or values.get("gpg.program", "gpg")
        program, key = values.get(f"gpg.{kind}.program", usual), values.get("user.signingkey", "")
        environment = self.history.git.environment
        with NamedTemporaryFile("w") as public:
            if kind != "ssh":
                words = ["--status-fd=2", "-bsau", key or values.get("user.email", "")]
            elif key.startswith(("key::", "ssh-")):
                print(key.removeprefix("key::"), file=public, flush=True)
                words = ["-Y", "sign", "-n", "git", "-U", "-f", public.name]
            else:
                file = re.sub("^~", lambda _: environment["HOME"], key)
                words = ["-Y", "sign", "-n", "git", "-f", file]
            done = subprocess.run(
                [program, *words],
                cwd="/",
                env=environment,
                input=payload,
                capture_output=True,
                start_new_session=True,
                timeout=_SIGNING_SECONDS,
            )
        if done.returncode:
            raise RingbackError(f"signing failed ({done.stderr.decode(errors='replace').strip()})")
        return done.stdout.decode()

    def _refs(self, under: str) -> dict[str, str]:
        """Returns the commit of each ref under a prefix, in the repository that `_git` uses."""
        said = self._git("for-each-ref", under) if self._git_dir.exists() else ""
        return {line.split("\t")[1]: line.split()[0] for line in said.splitlines()}

    def _uses_lfs(self, commits: list[str]) -> bool:
        return self._git.answer("grep", "-q", "filter=lfs", *commits, "--", "*.gitattributes") == ""

    def _in_words(self, remote: str, updates: list[Update]) -> str:
        """Returns the equivalent `git push` command, which the policy rates and the owner sees."""
        words = ["git", *(["-C", self.inside[:-1]] if self.inside else []), "push"]
        if any(each.is_forced and each.commit for each in updates):
            words.append("--force")
        words.append(remote)
        for each in updates:
            source, target = (
                (n or "").removeprefix("refs/heads/") for n in (each.source, each.target)
            )
            if not each.commit:
                words.append(f":{target}")
            elif source == target:
                words.append(target)
            else:
                words.append(f"{source}:{target}")
        return shlex.join(words)

"""Lets a task fetch, push, sign and read GitHub without holding the owner's credentials.

Small programs in the sandbox send requests over a socket. Only the owner's own remotes are reached,
every push goes through approval, and `gh` is run only to read this repository.
"""

import json
import shlex
import shutil
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Literal

from pydantic import BaseModel, ValidationError

from ringback_local.changes.pull_requests import remote_of
from ringback_local.changes.task_changes import require_safe_git
from ringback_local.copies.remotes import ApprovePush, Id, Ref, Remotes, Update
from ringback_local.machine.github import only_reads, run_gh
from ringback_local.machine.installation import Installation
from ringback_local.processes.children import BARE_PYTHON
from ringback_runtime.errors import RingbackError

_PROGRAMS = ("git-remote-ringback", "ringback-sign", "gh", "git-lfs")
_LARGEST_CALL = 16 << 20
_MOST_AT_ONCE = 16


class Call(BaseModel):
    """One request from a task's program to the git proxy."""

    verb: Literal["list", "list for-push", "fetch", "push", "sign", "gh"]
    repository: str = ""
    remote: str = ""
    wanted: dict[Id, Ref] = {}
    updates: list[Update] = []
    words: list[str] = []


class GitProxy:
    """The server that carries out one copy's git and `gh` requests outside the sandbox."""

    def __init__(
        self,
        installation: Installation,
        tree: Path,
        remotes: Mapping[str, Remotes],
        approve: ApprovePush,
        *,
        may_sign: bool,
        is_round: bool = False,
    ) -> None:
        self._installation, self._tree = installation, tree
        self._remotes, self._approve, self._may_sign = remotes, approve, may_sign
        self._is_round = is_round
        self._redact = installation.context().redact
        self._is_closing = False
        self.notes: list[str] = []
        """Sentences for the owner on pushes that ended after their command had stopped waiting.

        The agent cannot report those.
        """

    @contextmanager
    def opened(self, search_path: str) -> Iterator[Path]:
        """Serves requests during the block, and yields the folder of programs that send them.

        Leaving the block waits for a push that is under way.
        """
        with TemporaryDirectory(prefix="ringback-git-") as name:
            folder = Path(name).resolve()
            client = shutil.copy(Path(__file__).with_name("git_proxy_client.py"), folder)
            start = shlex.join([*BARE_PYTHON, str(client)])
            for program in _PROGRAMS:
                if "ringback" in program or shutil.which(program, path=search_path):
                    (folder / program).write_text(f'#!/bin/sh\nexec {start} {program} "$@"\n')
                    (folder / program).chmod(0o700)
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(str(folder / "socket"))
                listener.listen()
                serving = threading.Thread(target=self._serve, args=(listener,), daemon=True)
                serving.start()
                try:
                    yield folder
                finally:
                    self._is_closing = True
                    with socket.socket(socket.AF_UNIX) as waker, suppress(OSError):
                        waker.setblocking(False)  # A full backlog will wake it anyway.
                        waker.connect(str(folder / "socket"))
                    serving.join()

    def _serve(self, listener: socket.socket) -> None:
        """Accepts connections until the proxy closes, and answers each in a thread.

        One is accepted only when a thread is free, or a task could use up the server's descriptors.
        """
        free = threading.Semaphore(_MOST_AT_ONCE)
        with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
            while free.acquire() and not self._is_closing:
                answer = pool.submit(self._answer, listener.accept()[0])
                answer.add_done_callback(lambda _: free.release())

    def _answer(self, connection: socket.socket) -> None:
        """Reads one request and its input from a connection, and sends back the reply or error."""
        with connection, connection.makefile("rb") as stream, TemporaryFile() as given:
            line = stream.readline(_LARGEST_CALL)
            shutil.copyfileobj(stream, given)
            given.seek(0)
            call = None
            try:
                reply = self._reply(call := Call.model_validate_json(line), given)
            except (RingbackError, ValidationError, OSError, subprocess.SubprocessError) as error:
                reply = {"status": 1, "out": "", "err": f"{self._redact(str(error))}\n"}
            text = json.dumps(reply)
            try:
                connection.sendall(text.encode())
            except OSError:
                if call and call.verb == "push":
                    how = "did not go through" if reply["status"] else "went through"
                    self.notes.append(f"Its push {how}, after it had stopped waiting.")

    def _reply(self, call: Call, given: IO[bytes]) -> dict[str, object]:
        """Checks and carries out one request, and returns its exit status and output."""
        if (remotes := self._remotes.get(call.repository)) is None:
            raise RingbackError("this is not one of the project's repositories")
        history, out = remotes.history, ""
        require_safe_git(self._installation, history.git.folder)
        if call.verb == "gh":
            return self._gh(remotes, call.words)
        if call.verb == "sign":
            if not self._may_sign:
                raise RingbackError("the owner's key signs nothing for a group's task")
            out = remotes.sign(given.read(_LARGEST_CALL))
        elif f"remote.{call.remote}.url" not in remotes.settings or call.remote.startswith("-"):
            raise RingbackError(f"{call.remote} is not one of the owner's remotes")
        elif call.verb == "fetch":
            remotes.fetch(call.remote, call.wanted)
        elif call.verb == "push" and call.updates:
            large_files = self._tree / call.repository / ".git/lfs"
            remotes.push(call.remote, call.updates, given, large_files, self._approve)
        else:
            out = remotes.listing(call.remote, for_push=call.verb != "list")
        return {"status": 0, "out": out, "err": ""}

    def _gh(self, remotes: Remotes, words: list[str]) -> dict[str, object]:
        """Runs `gh` as the owner if it only reads this repository. Otherwise the status is None."""
        git = remotes.history.git
        repository = remotes.settings[f"remote.{remote_of(git, '')}.url"]
        if not only_reads(words, repository):
            return {"status": None}
        if self._is_round:  # Even a log or a check's name may hold a stranger's words.
            raise RingbackError("in a round, gh reads nothing: use what Ringback has enclosed")
        if words[0] == "repo":  # Only this command ignores GH_REPO.
            words = [*words, repository]
        done = run_gh(self._installation, {**git.environment, "GH_REPO": repository}, *words)
        return {"status": done.returncode, "out": done.stdout, "err": done.stderr}

"""Sends a task's requests to the git proxy: `git_proxy_client.py PROGRAM ARGUMENTS...`.

It runs in the sandbox as a bare script, so it imports nothing of Ringback's, and is not trusted.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any, NoReturn

_HERE = Path(__file__).parent
_WAITING = "This push may wait for the owner. If they allow it, it is made even after a timeout."
_NOT_A_READ = "Only gh that reads this repository has the owner's sign-in inside the sandbox."


def call(verb: str, given: bytes = b"", **fields: object) -> dict[str, Any]:
    """Sends one request to the git proxy, with `given` as its input, and returns the reply."""
    repository = git("config", "--default=?", "ringback.repository")
    line = json.dumps({"verb": verb, "repository": repository, **fields}).encode()
    with socket.socket(socket.AF_UNIX) as proxy:
        with chdir(_HERE):  # A socket's whole path may be too long.
            proxy.connect("socket")
        proxy.sendall(line + b"\n" + given)
        proxy.shutdown(socket.SHUT_WR)
        return dict(json.load(proxy.makefile("rb")))


def require(reply: dict[str, Any]) -> str:
    """Returns a reply's output, or exits with its error if the request failed."""
    if reply["status"]:
        sys.exit(reply["err"].strip())
    return str(reply["out"])


def git(*words: str) -> str:
    """Runs git in the sandbox, and returns its output whether or not it succeeds."""
    return subprocess.run(["git", *words], capture_output=True, text=True).stdout.strip()


def exec_real(program: str, words: list[str]) -> NoReturn:
    """Replaces this process with the real `program`, found on PATH outside this folder."""
    others = os.pathsep.join(each for each in os.get_exec_path() if Path(each) != _HERE)
    if not (real := shutil.which(program, path=others)):
        sys.exit(f"{program} is missing")
    os.execv(real, [program, *words])


class RemoteHelper:
    """A git remote helper that passes fetches and pushes to the proxy: see gitremote-helpers(7)."""

    def __init__(self, remote: str) -> None:
        self._remote = remote
        self._seen: dict[str, str] = {}
        self._leased: set[str] = set()
        self._is_dry = False

    def serve(self) -> None:
        """Answers git's commands from standard input until there are no more."""
        while line := sys.stdin.readline().strip():
            verb, _, rest = line.partition(" ")
            if verb == "capabilities":
                answer = "fetch\npush\noption\n"
            elif verb == "option":
                answer = self._option(*rest.split(" ", 1))
            elif verb == "list":
                answer = require(call(line, remote=self._remote))
                self._seen = {each.split()[1]: each.split()[0] for each in answer.splitlines()}
            else:
                more = iter(lambda: sys.stdin.readline().strip(), "")
                batch = [rest, *(each.partition(" ")[2] for each in more)]
                answer = self._fetch(batch) if verb == "fetch" else self._push(batch)
            print(answer, flush=True)

    def _option(self, name: str, value: str) -> str:
        """Notes an option that git sets, and returns "ok" or "unsupported"."""
        self._is_dry |= (name, value) == ("dry-run", "true")
        if name == "cas":
            self._leased.add(value.strip('"').partition(":")[0])
        return "ok" if name in ("verbosity", "progress", "dry-run", "cas") else "unsupported"

    def _fetch(self, batch: list[str]) -> str:
        """Has the proxy fetch a batch of "COMMIT REF" lines."""
        return require(call("fetch", remote=self._remote, wanted=dict(map(str.split, batch))))

    def _push(self, batch: list[str]) -> str:
        """Has the proxy push a batch of refspecs, and returns git's status line for each."""
        updates = []
        for spec in batch:
            source, _, target = spec.removeprefix("+").partition(":")
            name = git("rev-parse", "--symbolic-full-name", source) if source else ""
            updates.append(
                {
                    "source": name or source or None,
                    "commit": git("rev-parse", source) if source else None,
                    "target": target,
                    "is_forced": spec.startswith("+") or target in self._leased,
                    "seen": self._seen.get(target),
                }
            )
        result = "ok {}\n"
        if not self._is_dry:
            tips = "".join(f"{each['commit']}\n" for each in updates if each["commit"]).encode()
            packing = ["git", "pack-objects", "-q", "--revs", "--local", "--stdout"]
            pack = subprocess.run(packing, input=tips, stdout=subprocess.PIPE, check=True).stdout
            print(_WAITING, file=sys.stderr, flush=True)
            if (reply := call("push", pack, remote=self._remote, updates=updates))["status"]:
                print(reply["err"], file=sys.stderr, end="")
                result = "error {} not pushed\n"
        return "".join(result.format(each["target"]) for each in updates)


def sign(words: list[str]) -> None:
    """Stands in for ssh-keygen or gpg: the proxy signs, and other uses go to the real program."""
    if words[:2] == ["-Y", "sign"]:
        signature = require(call("sign", Path(words[-1]).read_bytes()))
        Path(f"{words[-1]}.sig").write_text(signature)
    elif "-bsau" in words:
        print(require(call("sign", sys.stdin.buffer.read())), end="")
        print("\n[GNUPG:] SIG_CREATED ", file=sys.stderr)
    else:
        exec_real("ssh-keygen" if "-Y" in words else "gpg", words)


def gh(words: list[str]) -> None:
    """Stands in for `gh`: the proxy runs reads, and the rest runs here without a sign-in."""
    asked = list(words)
    if words[:1] == ["pr"] and words[1:2] != ["list"] and "".join(words[2:3])[:1] in "-":
        asked[2:2] = filter(None, [git("branch", "--show-current")])  # As gh would, in the folder.
    reply = call("gh", words=asked) if git("remote") else {"status": None}
    if reply["status"] is None:
        print(_NOT_A_READ, file=sys.stderr)
        exec_real("gh", words)
    print(reply["out"], end="")
    print(reply["err"], end="", file=sys.stderr)
    sys.exit(reply["status"])


if __name__ == "__main__":
    program, *arguments = sys.argv[1:]
    if program == "git-remote-ringback":
        RemoteHelper(arguments[0]).serve()
    elif program == "ringback-sign":
        sign(arguments)
    elif program == "gh":
        gh(arguments)
    elif arguments[:1] != ["pre-push"]:  # Ringback uploads large files when it pushes.
        exec_real(program, arguments)

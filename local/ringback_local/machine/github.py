"""Runs GitHub's `gh` with the owner's sign-in, and tells which of its commands only read."""

import re
import shutil
import subprocess
from collections.abc import Mapping

from ringback_local.machine.claude_desk import desk_in
from ringback_local.machine.environment import passed_on
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError

_FOR_GH = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GH_HOST", "GH_CONFIG_DIR")
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}
_SECONDS = 60

_READS = {
    **dict.fromkeys(("issue", "run", "release", "workflow"), ("view", "list")),
    "pr": ("view", "list", "diff", "checks"),
    "repo": ("view",),
    "label": ("list",),
}
_WITH_VALUES = {
    *("--json", "--jq", "-q", "--template", "--limit", "-L", "--state", "-s", "--label", "-l"),
    *("--author", "--assignee", "--base", "--head", "--branch", "--workflow", "--job", "--search"),
    *("--status", "--commit", "--color"),
}
_SWITCHES = {
    *("--comments", "--log", "--log-failed", "--name-only", "--patch", "--required", "--draft"),
    *("--paginate", "--verbose", "--exit-status"),
}
# A filter can print the environment, with the owner's token, and a search can name other places.
_REACHES_FURTHER = re.compile(r"\benv\b|\b(?:repo|org|user|owner):|(?-i:\bOR\b)", re.I)
_READABLE_BY_API = (
    r"(?:pulls|issues|commits|releases|check-runs|actions/runs)(?:/\w+)*(?:\?[\w=&]*)?"
)


def gh(
    installation: Installation, environment: Mapping[str, str], *arguments: str, given: str = ""
) -> str:
    """Runs `gh` with `given` as its input, and returns its output. Raises if it fails."""
    done = run_gh(installation, environment, *arguments, given=given)
    if done.returncode:
        raise RingbackError(f"gh failed ({' '.join(done.stderr.split())[:400]})")
    return done.stdout


def run_gh(
    installation: Installation, environment: Mapping[str, str], *arguments: str, given: str = ""
) -> subprocess.CompletedProcess[str]:
    """Runs `gh` with `given` as its input, and returns the finished process, whatever its status.

    It is run outside any project, since it would run git there, hooks and all.
    """
    if (program := shutil.which("gh", path=environment["PATH"])) is None:
        raise RingbackError("gh is missing; install it, and run: gh auth login")
    try:
        return subprocess.run(
            [program, *arguments],
            cwd="/",
            env={
                **environment,
                **_UNATTENDED,
                **desk_in(installation.environment).route.proxy_variables,
                **passed_on(installation.environment, _FOR_GH),
            },
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise RingbackError("gh did not answer") from None


def only_reads(words: list[str], repository: str) -> bool:
    """Returns whether these arguments to `gh` only read this repository, going by an allowlist."""
    operands, rest = [], iter(words)
    for word in rest:
        flag, has_value, value = word.partition("=")
        if not word.startswith("-"):
            operands.append(word)
        elif flag in _WITH_VALUES:
            if _REACHES_FURTHER.search(value if has_value else next(rest, "")):
                return False
        elif word not in _SWITCHES:
            return False
    match operands:
        case ["api", path]:
            name = re.escape("/".join(re.split("[/:]", repository.removesuffix(".git"))[-2:]))
            is_plain = all(
                each in ("--paginate", "--jq", "-q") for each in words if each[:1] == "-"
            )
            here = rf"/?repos/(?:{name}|\{{owner\}}/\{{repo\}})/{_READABLE_BY_API}"
            return is_plain and bool(re.fullmatch(here, path))
        case [noun, verb, *names] if noun != "repo" or not names:
            is_here = all(
                re.fullmatch(r"[\w#][\w./-]*", name) and ".." not in name for name in names
            )
            return is_here and verb in _READS.get(noun, ())
    return False

"""Holds a task to what the owner's Codex settings forbid: rules for commands, and denied paths.

These only ever add to the policy, and hold for a shared task too. `allow` rules have no effect.
"""

import asyncio
import json
import os
import re
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

from pathspec import GitIgnoreSpec

from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.codex.survey import Survey, merged
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.instructions import owners_no
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.approvals.questions import Reply
from ringback_runtime.policy import shell
from ringback_runtime.policy.request import Request
from ringback_runtime.settings.private_files import make_directory

_PROJECT = (":workspace_roots", ":project_roots")
_DENY = ("deny", "none")
_LONGEST_PREFIX = 32
_PATH = re.compile(r"""[^\s|&;<>()`'"]+""")


def copy_rules(survey: Survey, folder: Path) -> list[Path]:
    """Copies the owner's rules files into `folder`, and returns the copies."""
    folders = (layer.folder for layer in survey.layers if layer.folder)
    files = [file for each in folders for file in sorted(each.glob("rules/*.rules"))]
    copies = []
    for number, file in enumerate(filter(Path.is_file, files)):
        copies.append(make_directory(folder) / f"{number}-{file.name}")
        copies[-1].write_bytes(file.read_bytes())
    return copies


def denied_paths(survey: Survey) -> list[str]:
    """Returns a pattern for each path that the owner's permission profile denies.

    An entry that opens part of a denied folder again is not followed, so the whole is denied.
    """
    settings: Json = reduce(merged, (layer.settings for layer in survey.layers), {})
    profiles, name = dict(settings.get("permissions", {})), settings.get("default_permissions")
    entries: Json = {}
    while profile := profiles.pop(name, None):
        entries, name = merged(profile.get("filesystem", {}), entries), profile.get("extends")
    written = (survey.places.owners.forms(each, survey.project) for each in _denied_in(entries))
    paths = {survey.as_seen(form) for forms in written for form in forms}
    return sorted(str(path) for path in paths if not survey.view.project.is_relative_to(path))


def is_denied(path: Path, denied: list[str], top: Path) -> bool:
    """Returns whether a path fits one of the patterns, or is in a folder that does."""
    # The name of the copy's own folder is no pattern, whatever is in it.
    given, *patterns = (
        str(each).replace(str(top), "/:top", 1).casefold() for each in (path, *denied)
    )
    return GitIgnoreSpec.from_lines(patterns).match_file(given)


async def require_permitted(command: str, files: list[Path], io: DriverIO) -> None:
    """Raises ToolError if a rule forbids any part of a command, or has it asked about in vain."""
    if not files:
        return
    parts = dict.fromkeys(_commands_in(command))
    matched = [rule for words in parts for rule in await _rules_matching(words, files, io)]
    for rule in matched:
        if rule["decision"] == "forbidden":
            reason = rule.get("justification") or " ".join(rule["matchedPrefix"])
            raise io.calls.refusal(f"The owner's Codex rules forbid this: {reason}")
    if any(rule["decision"] == "prompt" for rule in matched):
        subject = f"Your Codex rules say to ask before this command:\n{command}"
        request = Request(kind="question", subject=subject, options=("Run it", "Do not run it"))
        decision = await io.ask(request)
        reply = decision.replies[0] if decision.allow else Reply()
        if reply.chosen != (0,):
            raise io.calls.refusal(owners_no(reply.words) if decision.waited else decision.reason)


def _commands_in(text: str) -> Iterator[shell.Words]:
    """Yields the start of each command in a text, by its program's name and by any path to it."""
    paths = _PATH.findall(text)
    for name, *rest in shell.parse(text).commands:
        for program in (name, *(path for path in paths if path.endswith(f"/{name}"))):
            yield (program, *rest[:_LONGEST_PREFIX])


async def _rules_matching(words: shell.Words, files: list[Path], io: DriverIO) -> list[Json]:
    """Has Codex list the rules that match one command. They are programs in its own language."""
    assert io.start.program
    process = await asyncio.create_subprocess_exec(
        io.start.program,
        *("execpolicy", "check", *(f"--rules={file}" for file in files)),
        *("--", *words),
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        cwd="/",
        env={
            name: os.environ[name] for name in ("PATH", "HOME", "CODEX_HOME") if name in os.environ
        },
    )
    output, problem = await process.communicate()
    if process.returncode:
        said = problem.decode(errors="replace").strip()[-500:]
        raise ToolError(f"No command can run until the owner repairs their Codex rules: {said}")
    return [each["prefixRuleMatch"] for each in json.loads(output)["matchedRules"]]


def _denied_in(entries: Json) -> Iterator[str]:
    """Yields the denied paths of a `filesystem` table. Those in the project are relative."""
    for name, access in entries.items():
        if name.startswith(":") and name not in _PROJECT:
            continue  # Such as all of the disk, where the sandbox's own list applies.
        folder = "." if name in _PROJECT else name
        if isinstance(access, dict):
            yield from (f"{folder}/{inner}" for inner, each in access.items() if each in _DENY)
        elif access in _DENY:
            yield folder

"""Runs the hooks that the owner has trusted in Codex, in the commands' sandbox.

Codex's own hooks stay off, since it would run them outside. A hook can add to what the model is
told, and can refuse or reword a call before the policy sees it. It can allow nothing.
"""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from pydantic import BaseModel

from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.codex.survey import Survey
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.hook_scripts import RINGBACKS_OWN, with_owners_scripts
from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import BASH, Shell
from ringback_local.copies.trees import copy_file, remove
from ringback_runtime.settings.private_files import make_directory

_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd")
_TAKE_PLAIN_TEXT = ("SessionStart", "UserPromptSubmit")
_PLAIN_MATCHER = re.compile(r"[\w|]+")
_BLOCKS = 2
_MOST_OUTPUT = 100_000


class Hook(BaseModel):
    """One command that is to run at an event."""

    event: str
    matcher: str
    command: str
    seconds: float
    is_waited_for: bool
    variables: dict[str, str]

    def matches(self, names: Sequence[str]) -> bool:
        """Returns whether the hook is for one of these names. Some events have none to match."""
        if not names or self.matcher in ("", "*"):
            return True
        if _PLAIN_MATCHER.fullmatch(self.matcher):
            return not set(names).isdisjoint(self.matcher.split("|"))
        with suppress(re.error):
            return any(re.search(self.matcher, name) for name in names)
        return True


@dataclass
class Said:
    """What the hooks for one event answered."""

    objections: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    command: str | None = None
    """What to run in place of the call's own command."""


def hooks_in(survey: Survey) -> list[Hook]:
    """Returns the hooks that Codex would run at the desk, and that the task may have."""
    return [
        Hook(
            event=event,
            matcher=each["matcher"] or "",
            command=each["command"],
            seconds=each["timeoutSec"],
            is_waited_for=not each["async"],
            variables=_variables_for(each, survey.home),
        )
        for each in survey.hooks
        if (event := each["eventName"][:1].upper() + each["eventName"][1:]) in _EVENTS
        and each["handlerType"] == "command"
        and each["enabled"]
        and each["trustStatus"] in ("trusted", "managed")
        and (not survey.is_shared or survey.real_file(Path(each["sourcePath"])))
        and not RINGBACKS_OWN.search(each["command"])
    ]


def keep_scripts(start: Start) -> Path:
    """Copies the owner's version of the project's `.codex` scripts, and returns their folder."""
    assert start.view
    remove(kept := _kept_in(start))
    for path, real in start.view.agent_files.items():
        is_script = ".codex" in Path(path).parts and real.name != "config.toml"
        if is_script and real.is_relative_to(start.view.original):
            make_directory((kept / path).parent)
            with suppress(FileNotFoundError):
                copy_file(str(real), str(kept / path))
    return kept


def _kept_in(start: Start) -> Path:
    return start.run_folder / "hook-scripts"


def _variables_for(hook: Json, home: Path) -> dict[str, str]:
    """Returns the variables that tell a plugin's hook where its plugin is."""
    cache, source = home / "plugins" / "cache", Path(hook["sourcePath"])
    if not source.is_relative_to(cache):
        return {}
    root = cache.joinpath(*source.relative_to(cache).parts[:3])  # Its market, name and version.
    return dict.fromkeys(("PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"), str(root))


class Hooks:
    """Runs one run's hooks, with the input and the answers that Codex documents."""

    def __init__(self, hooks: list[Hook], io: DriverIO, shell: Shell, opened: Json) -> None:
        """`opened` is Codex's account of the thread. With no sandbox, no hook is run."""
        self._hooks = hooks if io.start.sandbox else []
        self._start, self._shell = io.start, shell
        self._session = {
            "session_id": opened["thread"]["id"],
            "transcript_path": None,  # It is out of the sandbox's sight.
            "cwd": str(io.start.project),
            "model": opened.get("model"),
            "permission_mode": "default",
        }
        self._running: set[asyncio.Task[Json]] = set()

    async def run(self, event: str, names: Sequence[str] = (), **fields: object) -> Said:
        """Runs the event's hooks that match one of `names`, and returns what they answered."""
        given = json.dumps(self._session | {"hook_event_name": event} | fields).encode()
        waited = []
        for hook in self._hooks:
            if hook.event == event and hook.matches(names):
                self._running.add(job := asyncio.create_task(self._answer_of(hook, given)))
                job.add_done_callback(self._running.discard)
                waited += [job] if hook.is_waited_for else []
        said = Said()
        for answer in await asyncio.gather(*waited):
            _add(answer, said)
        return said

    async def _answer_of(self, hook: Hook, given: bytes) -> Json:
        """Runs one hook, and returns its answer in the form of JSON. One that fails gives none."""
        with ExitStack() as stack:
            files = [stack.enter_context(TemporaryFile(dir=self._start.run_folder)) for _ in "012"]
            files[0].write(given)
            files[0].seek(0)
            streams = [each.fileno() for each in files]
            assert self._start.view
            command = with_owners_scripts(hook.command, _kept_in(self._start), self._start.view)
            try:
                async with asyncio.timeout(hook.seconds):
                    status = await self._shell.execute(
                        [*BASH, command], streams, hook.variables, sandboxed=True
                    )
            except TimeoutError:
                return {}
            for each in files:
                each.seek(0)
            output, problem = (f.read(_MOST_OUTPUT).decode(errors="replace") for f in files[1:])
        if status == _BLOCKS and problem.strip():
            return {"decision": "block", "reason": problem.strip()}
        return _parsed(output.strip(), hook.event) if status == 0 else {}


def _parsed(output: str, event: str) -> Json:
    """Returns a hook's output as an answer. Plain text is context, at the events that take it."""
    with suppress(ValueError, RecursionError):
        if isinstance(answer := json.loads(output), dict):
            return answer
    if output and event in _TAKE_PLAIN_TEXT:
        return {"hookSpecificOutput": {"additionalContext": output}}
    return {}


def _add(answer: Json, said: Said) -> None:
    """Adds one hook's answer to what the others have said."""
    own = answer.get("hookSpecificOutput")
    match own:
        case {"permissionDecision": "deny", **rest}:
            said.objections.append(
                str(rest.get("permissionDecisionReason") or "It gave no reason.")
            )
        case {"updatedInput": {"command": str(command)}}:
            said.command = command
    match own:
        case {"additionalContext": str(context)} if context:
            said.context.append(context)
    if answer.get("decision") == "block":
        said.objections.append(str(answer.get("reason") or "It gave no reason."))

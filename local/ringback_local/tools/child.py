"""The program that runs one tool. It reads one line of JSON, and answers with another.

It forks to run the tool. The parent stays to adopt the tool's orphans, and kills them all when its
input closes, which also happens if Ringback is killed.
"""

import inspect
import json
import os
import sys
import traceback
from types import ModuleType
from typing import Any

from ringback_local.processes.descendants import adopt_orphans, kill_descendants
from ringback_runtime.errors import RingbackError

_LONGEST_TEXT = 100_000


def main() -> None:
    """Runs the requested tool in a forked process, and kills all that is left once stdin closes."""
    adopt_orphans()
    request = json.loads(sys.stdin.buffer.readline())
    if os.fork() == 0:
        with os.fdopen(os.dup(1), "w") as answers:
            _point_at_null(0, 1)
            answers.write(json.dumps(_outcome(**request)) + "\n")
        os._exit(0)  # A normal exit would wait for the tool's threads.
    _point_at_null(1)  # So that Ringback sees the pipe close if the tool dies.
    sys.stdin.buffer.read()
    kill_descendants()


def _point_at_null(*descriptors: int) -> None:
    """Points these file descriptors at /dev/null."""
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)


def _outcome(name: str, **request: Any) -> dict[str, Any]:
    """Runs a tool, and returns whether it failed, with its answer or its error as text."""
    try:
        value = _result(name, **request)
        text = (
            value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
        )
        return {"has_failed": False, "text": "" if value is None else text[:_LONGEST_TEXT]}
    except RingbackError as error:
        text = str(error)
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {each.lineno}" for each in frames if each.filename == f"{name}.py"]
        text = f"{type(error).__name__}{''.join(lines[-1:])}: {error}"
    return {"has_failed": True, "text": text[:_LONGEST_TEXT]}


def _result(
    name: str, source: str, extras: dict[str, Any], arguments: dict[str, Any] | None
) -> object:
    """Executes a tool's source, calls its function, and returns what that returns.

    If `arguments` is None, the function is not called. Of `extras`, it is passed those that it has
    parameters for.
    """
    module = sys.modules["ringback_tool"] = ModuleType("ringback_tool")
    # Compiled from text, so that no `coding` comment can change what was read.
    exec(compile(source, f"{name}.py", "exec"), vars(module))
    if arguments is None:
        return None
    function = getattr(module, name)
    wanted = extras.keys() & inspect.signature(function).parameters
    value = function(**arguments, **{key: extras[key] for key in wanted})
    if not inspect.iscoroutine(value):
        return value
    import asyncio  # A caller is waiting, and it is slow to import.

    return asyncio.run(value)


if __name__ == "__main__":
    main()

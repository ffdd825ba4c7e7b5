"""The processes in which a tool runs. Each way, one line of JSON passes.

The first stays behind the tool's own, adopting its orphans. It ends them all when its input closes,
which also happens if Ringback is killed.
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
    adopt_orphans()
    order = json.loads(sys.stdin.buffer.readline())
    if os.fork() == 0:
        with os.fdopen(os.dup(1), "w") as answers:
            _cut_off(0, 1)
            answers.write(json.dumps(_outcome(**order)) + "\n")
        os._exit(0)  # A normal exit would wait for the tool's threads.
    _cut_off(1)  # So that a tool which dies is seen to.
    sys.stdin.buffer.read()
    kill_descendants()


def _cut_off(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)


def _outcome(name: str, **order: Any) -> dict[str, Any]:
    try:
        value = _result(name, **order)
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

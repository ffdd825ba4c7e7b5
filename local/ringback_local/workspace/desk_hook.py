"""The hook that gives a desk, at its first prompt, the start that a task would have.

It runs at every prompt in every folder, so it imports little until it has found a workspace.
"""

import hashlib
import json
import os
import sys
from pathlib import Path

_MANIFEST = ".metaproject/manifest.json"


def main() -> None:
    event = json.load(sys.stdin.buffer)
    folder = Path(event["cwd"])
    root = next((each for each in (folder, *folder.parents) if (each / _MANIFEST).exists()), None)
    told = f"desks/{hashlib.sha256(event['session_id'].encode()).hexdigest()[:16]}"
    if root is None or (root / _MANIFEST).with_name("data").joinpath(told).exists():
        return
    from ringback_local.agents.environment import AGENT_MARK
    from ringback_local.workspace.folder import Workspace
    from ringback_local.workspace.knowledge.briefing import briefing
    from ringback_runtime.settings.home import Home
    from ringback_runtime.text.redactor import Redactor

    if AGENT_MARK in os.environ:  # A task has had it already.
        return
    workspace = Workspace.around(folder, os.environ, Redactor(Home(os.environ).settings().secrets))
    output = {
        "hookEventName": event["hook_event_name"],
        "additionalContext": briefing(workspace, event["prompt"]),
    }
    print(json.dumps({"hookSpecificOutput": output}))
    workspace.keep(told, b"")


if __name__ == "__main__":
    main()

"""The hook that gives a desk, at its first prompt, the start that a task would have.

It runs at every prompt in every folder, so it imports little until it has found a workspace.
"""

import hashlib
import json
import os
import sys
from pathlib import Path

_FOLDER = ".metaproject"


def main() -> None:
    event = json.load(sys.stdin.buffer)
    folder = Path(event["cwd"])
    told = f"desks/{hashlib.sha256(event['session_id'].encode()).hexdigest()[:16]}"
    above = [each / _FOLDER for each in (folder, *folder.parents) if (each / _FOLDER).is_dir()]
    if not above or any((each / "data" / told).exists() for each in above):
        return
    from ringback_local.machine.environment import AGENT_MARK
    from ringback_local.workspace.folder import Workspace
    from ringback_local.workspace.knowledge.briefing import briefing

    if AGENT_MARK in os.environ:  # A task has had it already.
        return
    workspace = Workspace.around(folder, os.environ)
    output = {
        "hookEventName": event["hook_event_name"],
        "additionalContext": briefing(workspace, event["prompt"]),
    }
    print(json.dumps({"hookSpecificOutput": output}))
    workspace.keep(told, b"")


if __name__ == "__main__":
    main()

"""The hook that gives the owner's own agent session the workspace briefing that tasks get.

It adds the briefing only to a session's first prompt. But it runs at every prompt in every folder,
so it imports little until it has found a workspace.
"""

import hashlib
import json
import os
import sys
from pathlib import Path

_FOLDER = ".metaproject"


def main() -> None:
    """Reads a prompt event from stdin, and prints the briefing if this session has not had it."""
    event = json.load(sys.stdin.buffer)
    folder = Path(event["cwd"])
    marker = f"desks/{hashlib.sha256(event['session_id'].encode()).hexdigest()[:16]}"
    above = [each / _FOLDER for each in (folder, *folder.parents) if (each / _FOLDER).is_dir()]
    if not above or any((each / "data" / marker).exists() for each in above):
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
    workspace.write_cache(marker, b"")


if __name__ == "__main__":
    main()

"""What the `workspace` commands share.

Each command imports the rest of what it needs when it runs, so as not to slow the others.
"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ringback_local.machine.console import print_json
from ringback_runtime.text.literal import visible

if TYPE_CHECKING:
    from ringback_local.workspace.answer import Answer
    from ringback_local.workspace.folder import Workspace


def here() -> "Workspace":
    """Returns the workspace of the project or repository that holds the current folder."""
    from ringback_local.workspace.folder import Workspace

    return Workspace.around(Path.cwd(), os.environ)


def show(answer: "Answer", json: bool) -> None:
    """Prints an answer as text or JSON, after its warnings, and exits with 1 if it is a failure."""
    for warning in answer.warnings:
        print(visible(warning), file=sys.stderr)
    if json:
        print_json(answer.data)
    else:
        print(visible(answer.text))
    if answer.is_failure:
        sys.exit(1)

"""The `tools` command, which lists the owner's own tools."""

import os
from typing import Any

from invoke.context import Context

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.machine.console import print_json, print_table
from ringback_local.machine.installation import Installation


@command(json=JSON_HELP)
def tools(_: Context, json: bool = False) -> None:
    """List what each of your own tools and plugins declares. None of them is run."""
    from ringback_local.tools.folder import Folder

    installation = Installation(os.environ)
    folder, redact = Folder(installation), installation.context().redact
    listed: list[dict[str, Any]] = []
    rows = []
    for name, found in folder.survey().items():
        if isinstance(found, str):
            listed.append({"name": name, "problem": redact(found)})
            rows.append((name, "", f"Cannot be used: {redact(found)}"))
        else:
            tool = found.declaration
            listed.append({**tool.model_dump(context=redact), "problem": None})
            needs = "needed" if tool.needs_pin else "not needed"
            rows.append((redact(tool.usage), needs, redact(tool.description)))
    if json:
        print_json(listed)
    else:
        print_table(("tool", "PIN", "does"), rows, empty=f"No tools yet. They go in {folder.path}.")

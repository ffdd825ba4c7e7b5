"""The `workspace` commands that set one up, and connect agents and git to it."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from invoke.context import Context

from ringback_local.commands.base.decorator import command
from ringback_local.commands.workspace.base import here
from ringback_local.machine.console import say

if TYPE_CHECKING:
    from ringback_local.desk.install import HookSettings


@command(modules="Some of: graph, tests, health, memory, wiki, skills, flows. Default: all.")
def init(_: Context, modules: str = "") -> None:
    """Give this repository a workspace, in .metaproject."""
    from ringback_local.workspace.init import modules_in, set_up

    _report("Wrote", set_up(here(), modules_in(modules)))


@command()
def update(_: Context) -> None:
    """Write the workspace's generated files again."""
    from ringback_local.workspace.init import set_up

    workspace = here()
    workspace.require()
    _report("Wrote", set_up(workspace))


@command()
def export(_: Context) -> None:
    """Copy the project's rules and skills to where Claude Code and Codex look."""
    from ringback_local.workspace.knowledge.guidance import Guidance

    _report("Updated", Guidance(here()).export())


@command()
def draft_wiki(_: Context) -> None:
    """Draft a wiki page for each folder of code."""
    from ringback_local.workspace.code_answers import graph_of
    from ringback_local.workspace.knowledge.wiki import Wiki

    workspace = here()
    wiki, graph = Wiki(workspace), graph_of(workspace)
    _report("Drafted", wiki.draft_from(graph))
    for path, why in (wiki.skipped | graph.skipped).items():
        say(f"Skipped {path}, which {why}.", "yellow")


@command(out="Where to write it. Default: .metaproject/data/dashboard.html.")
def dashboard(_: Context, out: str = "") -> None:
    """Write the whole workspace as one HTML page."""
    from ringback_local.workspace.dashboard import dashboard
    from ringback_local.workspace.folder import DATA
    from ringback_local.workspace.plain_files import put

    workspace = here()
    page = dashboard(workspace)
    file = Path(out).expanduser() if out else workspace.place(f"{DATA}/dashboard.html")
    put(file, page.encode())
    say(file.resolve().as_uri())


@command(line="The command, in quotes.")
def run(_: Context, line: str) -> None:
    """Run a command and show the gist of its output. The full text is kept in a file."""
    from ringback_local.workspace.output_filter import run_shortened

    status, shown = run_shortened(here(), line, Path.cwd())
    say(shown)
    sys.exit(status)


@command()
def mcp(_: Context) -> None:
    """Serve the workspace over MCP, on standard input and output."""
    from ringback_local.workspace.mcp_server import serve

    here()  # So that a client is told at once if it cannot work.
    serve(here)


@command()
def install_hook(_: Context) -> None:
    """Give a Claude Code or Codex that you start yourself the same start as a task."""
    _report("Added the hook to", [each.file.path for each in _hook_settings() if each.install()])


@command()
def uninstall_hook(_: Context) -> None:
    """Take that hook out again."""
    _report(
        "Removed the hook from", [each.file.path for each in _hook_settings() if each.uninstall()]
    )


@command()
def install_git_hooks(_: Context) -> None:
    """Scan each commit for secrets, and update the index after a merge."""
    from ringback_local.workspace.git_hooks import install

    _report("Wrote", install(here()))
    say("With any git hook, a task's push here needs your PIN or second factor.", "yellow")


@command()
def uninstall_git_hooks(_: Context) -> None:
    """Take those git hooks out again."""
    from ringback_local.workspace.git_hooks import uninstall

    _report("Removed", uninstall(here()))


def _hook_settings() -> list["HookSettings"]:
    """Reads Claude Code's and Codex's settings, for the hook that briefs them on the workspace."""
    from ringback_local.desk.install import HookSettings, briefing_hook
    from ringback_local.desk.programs import PROGRAMS
    from ringback_local.machine.installation import Installation

    return [
        HookSettings(Installation(os.environ), each, briefing_hook()) for each in PROGRAMS.values()
    ]


def _report(done: str, paths: list[str] | list[Path]) -> None:
    """Prints `done` before each changed path, or says that nothing needed changing."""
    say("\n".join(f"{done} {path}" for path in paths) or "Nothing needed changing.")

"""`doctor`'s list of each project's MCP servers. It starts none, and shows only their names."""

from ringback_local.agents.mcp.choice import chosen, declared
from ringback_local.changes.task_changes import top_of
from ringback_local.commands.doctor.result import CheckResult
from ringback_local.machine.environment import outside_projects
from ringback_local.machine.installation import Installation
from ringback_local.sandbox.availability import sandbox_problem
from ringback_runtime.text.literal import visible

_PROGRAMS = {"claude": "Claude Code", "codex": "Codex"}


def check_mcp(installation: Installation) -> CheckResult:
    """Lists where each server would run, and warns of any that would not."""
    lines, is_sound = [], True
    for name, project in installation.context().settings.projects.items():
        if not (path := project.path.resolve()).is_dir():
            continue
        top = top_of(installation, path)
        for agent, program in _PROGRAMS.items():
            servers = declared(installation, agent, path, top)
            said = []
            for choice in chosen(installation, servers, path, top):
                problem = choice.server.problem
                where = f"cannot start, because {problem}" if problem else f"runs {choice.place}"
                said.append(f"{choice.server.name} {where}")
                is_sound &= not problem
            waiting = (each.name for each in servers if not each.is_approved)
            said += (
                f"{each} is not trusted yet, which you can do in {program}" for each in waiting
            )
            if said:
                lines.append(visible(f"{name}, with {program}: {'; '.join(said)}"))
    if lines and sandbox_problem(outside_projects(installation)["PATH"]):
        return "warn", ". ".join(["none starts until this machine has a sandbox", *lines])
    return "ok" if is_sound else "warn", ". ".join(lines) or "no MCP servers are set up"

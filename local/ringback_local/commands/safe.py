"""Lists the only commands that a process started by Ringback, such as an agent, may run.

`approvals.list` is left out because it shows codes, and a forged text with one is a verdict. Also
left out are the workspace's commands that act with the owner's authority: accepting drafts,
baselines, changes to flows, exports and hooks. So is `session.list`, since a group's agent could
pass on what the owner said at the desk.
"""

_WORKSPACE = (
    *("init", "update", "draft-wiki", "dashboard", "run", "mcp"),
    *("find", "callers", "affected", "changed", "cycles", "orphans", "map"),
    *("test", "health", "scan", "memory", "search", "brief", "backlinks", "check", "flows"),
    "remember",  # It makes only a draft.
)

SAFE = frozenset(
    {
        *("access.list", "approvals.grants", "machine.list", "pin.status"),
        *("plugins.hosts", "plugins.list", "policy.check", "policy.list", "project.list"),
        *("schedule.list", "task.list", "task.usage", "tools"),
        *("config.get", "config.list"),
        "config.set",  # For such a process, it changes only unlocked settings, within bounds.
        "notify",
        *(f"workspace.{name}" for name in _WORKSPACE),
    }
)

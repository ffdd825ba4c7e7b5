"""The commands that a process started by Ringback may run. Every other refuses.

`approvals.list` is left out because it shows codes, and a forged text with one is a verdict. So are
the workspace's commands that give the owner's word: accepting, baselines, flows, exports and hooks.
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
        "config.set",  # It keeps to what the service may change.
        "notify",
        *(f"workspace.{name}" for name in _WORKSPACE),
    }
)

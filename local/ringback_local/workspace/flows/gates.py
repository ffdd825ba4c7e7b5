"""Completes a flow, if every gate passes now. Tests and health are measured afresh."""

from collections.abc import Callable

from ringback_local.workspace.flows.flow import Flow, FlowTask, Gate, changing, open_flow
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.scan.repository import scan_files
from ringback_local.workspace.shell import Shell
from ringback_local.workspace.sources import Sources
from ringback_local.workspace.testing.health import Health, measure_health
from ringback_local.workspace.testing.results import run_tests
from ringback_local.workspace.testing.runners import runners_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE
from ringback_runtime.text.literal import encodable
from ringback_runtime.text.wording import shortened


def complete(
    workspace: Workspace, name: str, shell: Shell, is_unfinished: Callable[[FlowTask], bool]
) -> Flow:
    """Checks a flow's gates, saves the results, and marks it complete if they all pass.

    The gates are its criteria, the tests, health, its review and a scan for secrets.
    """
    flow = open_flow(workspace, name)
    if busy := next(filter(is_unfinished, flow.tasks), None):
        raise RingbackError(f"task {busy.id} has not ended; wait for it, or stop it")
    health = measure_health(workspace, shell)
    fingerprint = health.fingerprint  # From before anything was run.
    faults = {
        "criteria": _unmet(flow, shell, fingerprint),
        "tests": _failing(workspace, shell, health),
        "health": _unhealthy(health),
        "review": unreviewed(flow, fingerprint),
        "secrets": _leaks(workspace, flow),
    }
    if Sources(workspace.git).fingerprint() != fingerprint:
        raise RingbackError(
            "files changed while it was being checked; have git ignore what the tests write"
        )
    with changing(workspace, name) as now:
        if (now.criteria, now.review, now.tasks) != (flow.criteria, flow.review, flow.tasks):
            raise RingbackError("the flow changed while it was being checked; try again")
        now.gates = [
            Gate(name=gate, passed=not each, words=shortened(encodable("; ".join(each)), 500))
            for gate, each in faults.items()
        ]
        now.state = "open" if any(faults.values()) else "complete"
    return now


def unreviewed(flow: Flow, fingerprint: str) -> list[str]:
    """Returns the reasons why a flow fails its review gate, or nothing if it passes."""
    if flow.review is None:
        return ["it has not been reviewed"]
    if flow.review.fingerprint != fingerprint:
        return ["files have changed since its review"]
    findings = enumerate(flow.review.findings, 1)
    return [f"finding {number} blocks it" for number, each in findings if each.is_blocking]


def _unmet(flow: Flow, shell: Shell, fingerprint: str) -> list[str]:
    """Runs the criteria's commands, and returns a reason for each criterion that is not met."""
    unmet = []
    for number, each in enumerate(flow.criteria, 1):
        if each.command and shell(each.command).status != 0:
            unmet.append(f"the command of criterion {number} fails")
        elif not each.command and each.confirmed_for != fingerprint:
            unmet.append(f"criterion {number} is not confirmed for these files")
    return unmet


def _failing(workspace: Workspace, shell: Shell, health: Health) -> list[str]:
    """Returns the reasons why the tests gate fails, or nothing if it passes.

    If the health report leaves tests out, they are run here, because a flow always needs them.
    """
    results = [(each.status, each.words) for each in health.readings if each.aspect == "tests"]
    results = results or [
        (r.status, r.words) for r in run_tests(shell, runners_of(workspace), None)
    ]
    if not results:
        return ["none were found"]
    return [words for status, words in results if status != "pass"]


def _unhealthy(health: Health) -> list[str]:
    """Returns the reasons why the health gate fails, or nothing if it passes."""
    reasons = [f"{r.aspect}: {r.words}" for r in health.readings if r.status != "pass"]
    if not reasons and health.status != "pass":
        return ["nothing was measured"]
    return reasons


def _leaks(workspace: Workspace, flow: Flow) -> list[str]:
    """Returns the reasons why the secrets gate fails, from the flow's files and commits."""
    sources = workspace.sources
    own = (path for path in sources.everything if path.startswith(f"{WORKSPACE}/"))
    found = scan_files(workspace, [*sources.changed_since(flow.base), *own], only_secrets=True)
    in_messages = workspace.scanner.secrets(sources.messages_since(flow.base))
    commits = sources.added_by_commits(flow.base).items()
    leaks = [f"{path} line {hits[0].line} holds one" for path, hits in found.hits.items()]
    if in_messages:
        leaks.append("a commit's message holds one")
    leaks += [f"{path} {why}" for path, why in found.skipped.items()]
    for name, added in commits:
        if _adds_secret(workspace, added):
            leaks.append(f"commit {name} added one")
    return leaks


def _adds_secret(workspace: Workspace, added: dict[str, str]) -> bool:
    """Whether the lines that a commit added, given by file, hold a secret."""
    lines = (text for path, text in added.items() if not workspace.config.scan.skips(path))
    return any(map(workspace.scanner.secrets, lines))

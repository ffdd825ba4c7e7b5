"""Renders a whole workspace as one HTML page, which runs no script and fetches nothing."""

from datetime import UTC, datetime
from importlib.resources import files

from jinja2 import Environment

from ringback_local.workspace.flows.flow import flows_of
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.graph.repository_map import repository_map
from ringback_local.workspace.knowledge_answers import check_of, memory_and_wiki
from ringback_local.workspace.testing.health import latest_health
from ringback_runtime.text.literal import visible

_MAP_TOKENS = 1200


def dashboard(workspace: Workspace) -> str:
    """Returns the HTML page that shows the workspace's graph, health, memory, wiki and flows."""
    memory, wiki = memory_and_wiki(workspace)
    checked = check_of(workspace, memory, wiki).data
    graph = Graph(workspace) if workspace.has("graph") else None
    skipped = dict(graph.skipped) if graph else {}
    health = latest_health(workspace) if workspace.has("health") else None
    # Each value is redacted before it is escaped, since escaping could disguise a secret.
    pages = Environment(autoescape=True, finalize=lambda it: visible(workspace.redact(str(it))))
    return pages.from_string(
        (files(__package__) / "texts/dashboard.html").read_text("utf-8")
    ).render(
        name=workspace.root.name,
        has=workspace.has,
        graph=graph,
        map=graph and repository_map(graph, _MAP_TOKENS),
        health=health,
        measured=health and f"{datetime.fromtimestamp(health.at, UTC):%Y-%m-%d %H:%M} UTC",
        is_stale=health and health.fingerprint != workspace.sources.fingerprint(),
        memory=memory,
        wiki=wiki,
        flows=list(flows_of(workspace, skipped)) if workspace.has("flows") else None,
        checked=checked,
        skipped=skipped,
    )

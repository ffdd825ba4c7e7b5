"""Answers queries about a project's code, for the terminal commands and the MCP server."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from textwrap import indent

from ringback_local.workspace.answer import Answer
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.graph.repository_map import map_line, repository_map
from ringback_local.workspace.scan.repository import scan_files, scan_staged
from ringback_runtime.errors import RingbackError


def graph_of(workspace: Workspace, also: list[str] | None = None) -> Graph:
    """Returns the import graph, unless the workspace has turned that module off.

    `also` may name deleted files, so that what still imports them is found.
    """
    workspace.require_not_off("graph")
    return Graph(workspace, also or ())


def find(workspace: Workspace, name: str) -> Answer:
    """Finds where a function, class, type or value is defined. Part of a name will do."""
    graph = graph_of(workspace)
    found = graph.find(_symbol(name))
    data = [{"file": path, **each._asdict()} for path, each in found]
    lines = [f"{path}:{each.line}: {each.kind} {each.name}" for path, each in found]
    return Answer(data, lines, "Nothing has that name.", graph.skipped)


def callers(workspace: Workspace, name: str) -> Answer:
    """Finds the calls to a function or class, by its name."""
    graph, data, lines = graph_of(workspace), [], []
    for path, line in graph.callers(_symbol(name)):
        data.append({"file": path, "line": line})
        lines.append(f"{path}:{line}")
    return Answer(data, lines, "Nothing calls that.", graph.skipped)


def affected(workspace: Workspace, path: str) -> Answer:
    """Lists the files and tests that a change to a file or folder would reach."""
    return _reach(workspace, workspace.sources.meant_by(path, Path.cwd()))


def changed(workspace: Workspace, since: str = "HEAD") -> Answer:
    """Lists the files and tests that the changes since a commit reach."""
    return _reach(workspace, workspace.sources.changed_since(since))


def cycles(workspace: Workspace) -> Answer:
    """Lists the sets of files that import each other."""
    graph = graph_of(workspace)
    found = graph.cycles()
    return Answer(found, [", ".join(each) for each in found], "No cycles.", graph.skipped)


def orphans(workspace: Workspace) -> Answer:
    """Lists the files that nothing imports, and that are neither tests nor programs."""
    graph = graph_of(workspace)
    found = graph.orphans()
    return Answer(found, found, "No orphans.", graph.skipped)


def repo_map(workspace: Workspace, tokens: int = 1000) -> Answer:
    """Shows the most depended-on files, and their symbols, within a budget of tokens."""
    if tokens < 1:
        raise RingbackError("tokens is a number above 0")
    graph = graph_of(workspace)
    found = repository_map(graph, tokens)
    return Answer(found, [map_line(*each) for each in found.items()], "", graph.skipped)


def run_tests(workspace: Workspace, since: str = "HEAD", everything: bool = False) -> Answer:
    """Runs the tests that the changes since a commit reach, or all of them."""
    from ringback_local.workspace.shell import own_shell
    from ringback_local.workspace.testing import results, runners

    workspace.require_not_off("tests")
    if not (found := runners.runners_of(workspace)):
        raise RingbackError("no tests were found; set test_command in .metaproject/config.json")
    chosen, skipped = None, {}
    if not everything:
        paths = workspace.sources.changed_since(since)
        graph = Graph(workspace, paths)
        chosen, skipped = results.tests_for(graph, paths), graph.skipped
    with own_shell(workspace) as shell:
        ran = results.run_tests(shell, found, chosen)
    for each in ran:
        each.output = workspace.redact(each.output)
        for failure in each.failures:
            failure.message = workspace.redact(failure.message)
    return Answer(
        {"tests": chosen, "results": list(map(asdict, ran))},
        [line for each in ran for line in (each.output, f"{each.runner}: {each.words}") if line],
        "The change reaches no test, so none ran.",
        skipped,
        is_failure=any(each.status != "pass" for each in ran),
    )


def health(workspace: Workspace) -> Answer:
    """Runs the project's lint, types, tests, coverage and audit, and compares with the baseline."""
    return health_report(workspace, is_baseline=False)


def health_report(workspace: Workspace, *, is_baseline: bool) -> Answer:
    """Measures and reports the project's health. With `is_baseline`, saves it as the baseline."""
    from ringback_local.workspace.shell import own_shell
    from ringback_local.workspace.testing.health import measure_health, save_baseline

    workspace.require("health")
    with own_shell(workspace) as shell:
        found = (save_baseline if is_baseline else measure_health)(workspace, shell)

    def lines() -> Iterator[str]:
        for each in found.readings:
            yield f"{each.status:8}{each.aspect:9}{each.words}"
            if each.detail and each.status != "pass":
                yield indent(each.detail, " " * 8)
        yield f"Overall: {found.status}."

    data = found.model_dump(include={"status", "readings"})
    return Answer(data, list(lines()), is_failure=found.status == "fail" and not is_baseline)


def scan(
    workspace: Workspace, path: str = "", staged: bool = False, secrets: bool = False
) -> Answer:
    """Looks for secrets, personal data and injected instructions. It gives places, never values."""
    sources = workspace.sources
    if staged and path:
        raise RingbackError("give a path or staged, and not both")
    if staged:
        found = scan_staged(workspace, only_secrets=secrets)
    else:
        paths = sources.meant_by(path, Path.cwd()) if path else sources.everything
        found = scan_files(workspace, paths, only_secrets=secrets)
    data = [{"file": at, **asdict(hit)} for at, hits in found.hits.items() for hit in hits]
    return Answer(data, found.lines, "Nothing found.", found.skipped, is_failure=bool(data))


def _reach(workspace: Workspace, paths: list[str]) -> Answer:
    """Lists the source files and tests that a change to `paths` would affect."""
    graph = graph_of(workspace, paths)
    reach = graph.affected(paths)
    tests = set(reach.tests)
    lines = [path for path in reach.files if path not in tests]
    lines += [f"{path} (test)" for path in reach.tests]
    return Answer(asdict(reach), lines, "It reaches nothing else.", graph.skipped)


def _symbol(typed: str) -> str:
    """Returns a typed symbol name without backticks or `()`, and refuses an empty one."""
    if not (name := typed.strip().strip("`").removesuffix("()")):
        raise RingbackError("give a name")
    return name

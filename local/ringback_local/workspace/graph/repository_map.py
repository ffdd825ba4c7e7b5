"""A map of the repository that fits a budget: the most depended-on files, and their symbols."""

from collections import Counter
from collections.abc import Collection, Mapping

from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.graph.languages import is_test

_BYTES_A_TOKEN = 3  # Paths and identifiers take more tokens than prose does.
_MOST_SYMBOLS = 8
_DAMPING, _ROUNDS = 0.85, 20


def repository_map(graph: Graph, tokens: int) -> dict[str, list[str]]:
    """Returns the top files with their main symbols, as many as fit in so many tokens."""
    called = Counter(name for each in graph.details.values() for name in each.calls)
    left, chosen = tokens * _BYTES_A_TOKEN, {}
    for path in ranked(graph):
        public = [each for each in graph.details[path].symbols if "._" not in f".{each.name}"]
        public.sort(key=lambda each: ("." in each.name, -called[each.own_name], each.line))
        names = list(dict.fromkeys(each.name for each in public))[:_MOST_SYMBOLS]
        if (size := len(map_line(path, names).encode(errors="replace")) + 1) > left:
            break
        if names:
            left, chosen[path] = left - size, names
    return chosen


def map_line(path: str, names: list[str]) -> str:
    return f"{path}: {', '.join(names)}"


def ranked(graph: Graph) -> list[str]:
    """Returns every file, the most depended-on first and tests last."""
    ranks = _page_rank(graph.imports)
    return sorted(graph.facts, key=lambda path: (is_test(path), -round(ranks[path], 9), path))


def _page_rank(links: Mapping[str, Collection[str]]) -> Mapping[str, float]:
    """Scores each file by PageRank, so that one imported by important files is important."""
    ranks = dict.fromkeys(links, 1.0)
    for _ in range(_ROUNDS):
        earlier, ranks = ranks, dict.fromkeys(links, 1 - _DAMPING)
        for path, targets in links.items():
            for target in filter(links.__contains__, targets):
                ranks[target] += _DAMPING * earlier[path] / len(targets)
    return ranks

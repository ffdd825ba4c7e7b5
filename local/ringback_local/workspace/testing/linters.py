"""Lists the known linters, type checkers and audit tools, and picks those that a project uses."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.formats import Aspect
from ringback_local.workspace.graph.languages import Family
from ringback_local.workspace.testing.parts import outermost_parts

_AT_A_LINE = r"^\S[^\n:]*:\d+:"


@dataclass(frozen=True)
class Linter:
    """A tool that reports a project's faults, with how to run it and count them."""

    name: str
    command: str
    fault: str = _AT_A_LINE
    """A pattern that matches once for each fault in the tool's output."""
    sign: str = ""
    """A pattern that matches a file's name, or the settings, in a project that uses this tool."""
    finding_statuses: Container[int] = (1,)
    """The exit statuses that mean it found faults. After another failure, its count is too low."""


_PYTHON_AUDIT = (
    "if [ -f requirements.txt ]; then pip-audit -f json -r requirements.txt;"
    " else pip-audit -f json .; fi"
)
# In each list, the first whose sign shows is used.
_LINTERS: dict[tuple[Aspect, Family], tuple[Linter, ...]] = {
    ("lint", "python"): (
        Linter("flake8", "flake8 --extend-exclude=.venv,venv", sign=r"^\.flake8$|^\[flake8\]"),
        Linter("ruff", "ruff check --no-cache --no-fix --output-format=concise"),
    ),
    ("types", "python"): (
        Linter("pyright", "pyright", r" - error: ", r"^pyrightconfig|^\[tool\.pyright\]"),
        Linter("mypy", "mypy", r": error: ", r"(?s:^\[(tool\.)?mypy\](?:(?!\n\[).)*\nfiles *=)"),
        Linter("mypy", "mypy . --exclude '^venv/'", r": error: "),
    ),
    ("audit", "python"): (Linter("pip-audit", _PYTHON_AUDIT, r'"fix_versions"'),),
    ("lint", "javascript"): (
        Linter("biome", "biome lint --reporter=github", r"^::error ", r"^biome\.jsonc?$"),
        Linter("eslint", "eslint .", r"^ +\d+:\d+ +error "),
    ),
    ("types", "javascript"): (
        Linter("tsc", "tsc --noEmit --pretty false", r"error TS\d+", r"^tsconfig\.json$", (1, 2)),
    ),
    ("audit", "javascript"): (
        Linter("pnpm audit", "pnpm audit --json", r'"vulnerable_versions"', r"^pnpm-lock\.yaml$"),
        Linter("npm audit", "npm audit --json", r'"isDirect"'),
    ),
    ("lint", "go"): (
        Linter("golangci-lint", "golangci-lint run", sign=r"^\.golangci\."),
        Linter("go vet", "go vet ./...", finding_statuses=(1, 2)),
    ),
    ("types", "go"): (Linter("go build", "go build -o /dev/null ./...", finding_statuses=(1, 2)),),
    ("audit", "go"): (Linter("govulncheck", "govulncheck ./...", r"^Vulnerability #", "", (3,)),),
}
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "mypy.ini")


def linters_for(workspace: Workspace, aspect: Aspect) -> Iterator[Linter]:
    """Yields the owner's command for an aspect, or else a linter for each part of the project."""
    if isinstance(command := workspace.config.health.get(aspect), str):
        yield Linter(command, command, finding_statuses=range(1, 126))
        return
    for part in outermost_parts(workspace):
        evidence = "\n".join([*part.files, *map(part.text, _SETTINGS)])
        for each in _LINTERS[aspect, part.family]:
            if re.search(each.sign, evidence, re.MULTILINE):
                yield replace(each, name=part.naming(each.name), command=part.running(each.command))
                break

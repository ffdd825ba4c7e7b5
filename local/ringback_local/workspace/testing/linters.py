"""The tools that count a project's faults, and which of them a project is set up for."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.formats import Aspect
from ringback_local.workspace.graph.languages import Family, family_of
from ringback_local.workspace.plain_files import Unreadable

_AT_A_LINE = r"^\S[^\n:]*:\d+:"


@dataclass(frozen=True)
class Linter:
    name: str
    command: str
    fault: str = _AT_A_LINE
    """Matches once for each fault in what it prints."""
    sign: str = ""
    """Matches a file's name, or the project's settings, where this is the one to use."""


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
        Linter("tsc", "tsc --noEmit --pretty false", r"error TS\d+", r"^tsconfig\.json$"),
    ),
    ("audit", "javascript"): (
        Linter("pnpm audit", "pnpm audit --json", r'"vulnerable_versions"', r"^pnpm-lock\.yaml$"),
        Linter("npm audit", "npm audit --json", r'"isDirect"'),
    ),
    ("lint", "go"): (
        Linter("golangci-lint", "golangci-lint run", sign=r"^\.golangci\."),
        Linter("go vet", "go vet ./..."),
    ),
    ("types", "go"): (Linter("go build", "go build -o /dev/null ./..."),),
    ("audit", "go"): (Linter("govulncheck", "govulncheck ./...", r"^Vulnerability #"),),
}
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "mypy.ini")
_MANIFESTS: dict[Family, tuple[str, ...]] = {
    "python": ("pyproject.toml", "setup.py", "requirements.txt"),
    "javascript": ("package.json",),
    "go": ("go.mod",),
}


def linters_for(workspace: Workspace, aspect: Aspect) -> Iterator[Linter]:
    if isinstance(command := workspace.config.health.get(aspect), str):
        yield Linter(command, command)
        return
    files = workspace.sources.files
    evidence = "\n".join([*(path for path in files if "/" not in path), *_settings(workspace)])
    # A few scripts beside a project in another language have no tools of their own.
    declared = [family for family, names in _MANIFESTS.items() if files.keys() & names]
    for family in declared or sorted(set(filter(None, map(family_of, files)))):
        fitting = (
            each for each in _LINTERS[aspect, family] if re.search(each.sign, evidence, re.M)
        )
        if linter := next(fitting, None):
            yield linter


def _settings(workspace: Workspace) -> Iterator[str]:
    for name in _SETTINGS:
        with suppress(Unreadable):
            yield workspace.sources.read(name).decode("utf-8-sig", "replace")

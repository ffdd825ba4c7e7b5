"""Works out a project's test command from the files at its top."""

import os
import re
from contextlib import suppress
from pathlib import Path
from shlex import quote

_MOST_READ = 1_000_000  # The project may be a stranger's, with a link to an endless file.
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run"}
_BY_FILE = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test -v ./...",
    "pom.xml": "mvn test",
    "gradlew": "./gradlew test",
    ".rspec": "bundle exec rspec",
}


def propose_check(project: Path) -> str | None:
    """Guesses a project's test command from its files, or returns None if there is no sign."""
    if _contains(project / "Makefile", r"^test\s*:(?!=)"):
        return "make test"
    if _contains(project / "package.json", r'"test"\s*:\s*"(?!echo \\"Error)'):
        manager = (name for file, name in _LOCK_FILES.items() if (project / file).exists())
        return f"{next(manager, 'npm')} test"
    by_file = (command for file, command in _BY_FILE.items() if (project / file).exists())
    return next(by_file, None) or python_check(project)


def python_check(project: Path) -> str | None:
    """Returns the pytest or unittest command for a project, or None if it seems to use neither."""
    inside = (f"{name}/bin/python" for name in (".venv", "venv"))
    python = next((each for each in inside if (project / each).exists()), "python3")
    beside = [*project.glob("test*.py")]
    folders = (each for each in project.glob("test*") if not each.is_symlink())
    tests = [*beside, *(test for each in folders for test in each.glob("**/test*.py"))]
    settings = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
    if any(_contains(project / name, "pytest") for name in settings):
        return f"{python} -m pytest"
    if not tests:
        return None
    if not all(_contains(each, "unittest") for each in tests[:20]):
        return f"{python} -m pytest"
    folder = tests[0].relative_to(project).parts[0]
    is_found_unaided = beside or (project / folder / "__init__.py").exists()
    return f"{python} -m unittest" + ("" if is_found_unaided else f" discover {quote(folder)}")


def _contains(file: Path, pattern: str) -> bool:
    """Returns whether a file exists and has text that matches a regular expression."""
    if not os.path.isfile(file):  # noqa: PTH113 - never raises
        return False
    with suppress(OSError), file.open(encoding="utf-8", errors="replace") as opened:
        return bool(re.search(pattern, opened.read(_MOST_READ), re.M))
    return False

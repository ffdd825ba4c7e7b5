"""Works out which files of a project an MCP server names, and which of them it would run.

A server that has secrets is shown only those files, and a task needs the owner's yes to change
them. So a file that is missed here makes the server fail, and never runs beside its secrets. Files
that do not exist yet are listed too, since a task could add one.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ringback_local.machine.installation import Installation
from ringback_local.mcp_servers.declarations import for_claude, for_codex
from ringback_local.mcp_servers.server import Server

_PROJECT_RUNNER = re.compile(
    r"(?:^| -l?c |&& )(?:exec )?"
    r"(?:make|just|task|gradlew?|mvnw?|(?:uv|poetry|pdm|pipenv|hatch|pixi|cargo|dotnet) "
    r"(?:\S+ )*?run|(?:npm|pnpm|yarn|bun|bundle|deno) (?:-\S+ )*(?:run|start|task)|bundle exec"
    r"|(?:pnpm|yarn) (?!dlx))\b(?![.@/-])"
)
_INTERPRETER = re.compile(
    r"(?:ba|da|z)?sh|python[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|php|java|go|run|--from"
)
_FOLDER_OPTION = re.compile(r"-C|--[\w-]*(?:dir|directory|root|path|prefix|project|repo\w*)")
_BESIDE_CODE = (
    *(".venv", "venv", "node_modules", "package.json", "tsconfig.json", "deno.json"),
    *("pyproject.toml", ".python-version"),
)
_PROGRAM = re.compile(r"(?!(?:python[\d.]*|uvx?|node|np[mx])$)\w[\w-]*")
_RECIPES = {"make": "Makefile", "just": "justfile", "task": "Taskfile.yml"}
_WORD = re.compile(r"""[^\s=:,;&|"'`()]+""")
_PYTHON_IMPORT = re.compile(
    r"^\s*(?:from\s+([\w.]+)\s+)?import\s+(\([^)]*\)|[\w., ]+)", re.MULTILINE
)
_SCRIPT_IMPORT = re.compile(r"""(?:from|import|require\w*)\s*\(?["'](\.\.?/[^"'\n]*)["']""")
_SCRIPT_ENDINGS = (".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx", ".json", ".rb")
_MOST_READ = 1 << 20


@dataclass
class Use:
    """What one server uses of one project."""

    is_code: bool = False
    """Whether its program is the project's own, and not merely pointed at the project."""
    named: set[Path] = field(default_factory=set)
    """The project's files and folders that its settings name."""
    code: set[Path] = field(default_factory=set)
    """The files and whole folders that it would run or obey, were they there."""

    @property
    def is_any(self) -> bool:
        return self.is_code or bool(self.named)


def folders_to(project: Path, top: Path) -> list[Path]:
    """Lists the folders from the top of a repository down to its project."""
    return [each for each in (*reversed(project.parents), project) if each.is_relative_to(top)]


def guarded_code(installation: Installation, top: Path) -> set[Path]:
    """Returns what a task in this folder may not change unasked, since a server would run it.

    Those are servers with secrets, and other projects' servers, approved yet or not.
    """
    inherited, home = installation.environment, installation.owners_home
    code: set[Path] = set()
    for project in installation.context().settings.projects.values():
        path = project.path.resolve()
        folders = folders_to(path, top) or [path]
        servers = [
            *for_claude(inherited, folders, {}, {}),
            *for_codex(inherited, folders),
        ]
        for server in servers:
            if server.secrets or server.may_borrow or not path.is_relative_to(top):
                code |= use_of(server, path, top, home).code
    return code


def start_of(server: Server, project: Path) -> Path:
    """Returns the folder in which the plain program would start a server."""
    return _normal(project / server.cwd)


def paths_named(server: Server, project: Path, home: Path) -> Iterator[tuple[str, Path, bool]]:
    """Yields each word of a server's settings as a path, and whether it is surely meant as one."""
    folder = start_of(server, project)
    given = [server.command, *server.args, *server.env.values()]
    words = [word for each in given for word in (*_WORD.findall(each), *[each][: " " in each])]
    for before, word in pairwise(["", *words]):
        if word.startswith(("-", "//")) or "\0" in word:
            continue
        path = _normal(home / word[2:] if word.startswith("~/") else folder / word)
        is_folder_option = bool(_FOLDER_OPTION.fullmatch(before))
        is_found = os.path.isfile(path) and "." in word  # noqa: PTH113
        is_found |= os.path.exists(path) and ("/" in word or is_folder_option)  # noqa: PTH110
        yield before, path, is_found or word == "." or word.startswith(("./", "../", "/"))
        if before in ("--directory", "--prefix", "--cwd", "-C"):
            folder = path


def use_of(server: Server, project: Path, top: Path, home: Path) -> Use:
    """Returns what a server that is set up in `project` uses of the owner's folder `top`."""
    use, start = Use(), start_of(server, project)
    if not server.command:
        return use
    words = " ".join([Path(server.command).name, *server.args]).split()
    folders, entries = {start}, set()
    for before, written, is_meant in paths_named(server, project, home):
        path = written if written.is_relative_to(top) else Path(os.path.realpath(written))
        is_folder = os.path.isdir(path)  # noqa: PTH112
        if before in ("--directory", "--prefix", "--cwd", "-C") and start in folders:
            folders = {path}
        if not path.is_relative_to(top):
            continue
        if is_meant:
            use.named.add(path)
            is_run = not before or _INTERPRETER.fullmatch(Path(before).name) or before == "npx"
            use.is_code |= bool(is_run) or (not is_folder and _interprets(words))
            if is_folder and is_run and path != project:
                use.code.add(path)
        if not is_folder:
            entries.add(path)
    if server.cwd and start.is_relative_to(top):
        use.named.add(start)
    for folder in (each for each in folders if each.is_relative_to(top)):
        programs = set(_programs(words, folder))
        is_runner = _PROJECT_RUNNER.search(" ".join(words)) and not _runs_elsewhere(server, top)
        use.is_code |= "workspace.mcp" in words  # Ringback's own, which runs the tests.
        use.is_code |= bool(is_runner) or any(map(os.path.isfile, programs))
        entries |= programs
    roots = [root for folder in folders for root in (folder, folder / "src")]
    use.code |= _with_imports(entries, roots, top)
    if use.is_code:
        around = {up for each in (*use.named, *folders) for up in (each, *each.parents)}
        inside = (each for each in around if each.is_relative_to(top) and os.path.isdir(each))  # noqa: PTH112
        use.code |= {folder / name for folder in inside for name in _BESIDE_CODE}
    targets = {Path(os.path.realpath(each)) for each in use.code}
    use.code |= {each for each in targets if top in each.parents}
    return use


def _interprets(words: list[str]) -> bool:
    return any(map(_INTERPRETER.fullmatch, words))


def _runs_elsewhere(server: Server, top: Path) -> bool:
    """Returns whether a runner is given a package, or a program outside the project."""
    scripts = (Path(each) for each in server.args if re.fullmatch(r"/.*\.(py|[mc]?[jt]s)", each))
    is_package = any(each.startswith(("npm:", "jsr:")) for each in server.args)
    return is_package or any(not each.is_relative_to(top) for each in scripts)


def _programs(words: list[str], folder: Path) -> Iterator[Path]:
    """Yields the files in a project's folder that a command's words could run without a path."""
    for before, word in pairwise(["", *words]):
        if before == "-m":
            yield from (each for root in (folder, folder / "src") for each in _modules(word, root))
        elif before in ("", "npx", "-y", "run", "exec") and _PROGRAM.fullmatch(word):
            yield from (folder / each / word for each in (".venv/bin", "node_modules/.bin"))
    if recipes := _RECIPES.get(words[0]):
        yield folder / recipes
    if words[0] in ("npm", "pnpm", "yarn", "bun"):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            scripts: Mapping[str, str] = json.loads(_text_of(folder / "package.json"))["scripts"]
            lines = " ".join(scripts.get(each, "") for each in words[1:])
            yield from _files_run_by(lines, [folder])


def _with_imports(entries: set[Path], roots: list[Path], top: Path) -> set[Path]:
    """Returns these files with all in `top` that they may import, run or be links to."""
    found, left = set(), list(entries)
    while left:
        file = _normal(left.pop())
        if file in found or not file.is_relative_to(top) or os.path.isdir(file):  # noqa: PTH112
            continue
        found.add(file)
        left.append(Path(os.path.realpath(file)))
        if "node_modules" not in file.parts:
            left += _imports(file, roots)
    return found


def _imports(file: Path, roots: list[Path]) -> Iterator[Path]:
    """Yields each path that a Python, JavaScript or shell file's imports and commands may mean."""
    text = _text_of(file)
    if file.suffix == ".py" or "python" in text.partition("\n")[0]:
        for package, names in _PYTHON_IMPORT.findall(text):
            dots = len(package) - len(package.lstrip("."))
            starts = file.parents[dots - 1 : dots] if dots else (file.parent, *roots)
            for name in re.findall(r"[\w.]+", names):
                yield from (each for root in starts for each in _modules(f"{package}.{name}", root))
    elif file.suffix in _SCRIPT_ENDINGS:
        for name in _SCRIPT_IMPORT.findall(text):
            stem = f"{file.parent}/{re.sub(r'[.][mc]?js$', '', name)}"
            yield file.parent / name
            yield from (Path(stem + way + end) for way in ("", "/index") for end in _SCRIPT_ENDINGS)
    elif file.suffix in ("", ".sh", ".yml"):
        yield from _files_run_by(text, [file.parent, *roots])


def _modules(name: str, root: Path) -> Iterator[Path]:
    """Yields each file under `root` that importing or running a dotted name may load."""
    for part in filter(str.isidentifier, name.split(".")):
        root /= part
        yield from (root.with_suffix(".py"), root / "__init__.py", root / "__main__.py")


def _files_run_by(commands: str, folders: list[Path]) -> Iterator[Path]:
    """Yields the scripts and modules that shell commands give to an interpreter."""
    words = _WORD.findall(re.sub(r'(?:\$\([^()]*\)|\$\{?\w+\}?)"?/', "", commands))
    for before, word in pairwise(words):
        if before == "-m":
            yield from (each for folder in folders for each in _modules(word, folder))
        elif before in (".", "source", "exec") or _INTERPRETER.fullmatch(Path(before).name):
            yield from (folder / word for folder in folders)


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _text_of(file: Path) -> str:
    """Returns the start of a text file, or "" for anything else."""
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open(encoding="utf-8") as opened:
                return opened.read(_MOST_READ)
    return ""

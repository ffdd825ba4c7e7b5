"""How long a workspace takes to index a repository, from nothing and after one edit.

Each time runs from listing the files to knowing what one of them affects. The made-up files are in
four languages, with 100 lines and 8 imports each. The baseline is tree-sitter parsing them, on one
core, and doing nothing more. The last row is real code: the Python packages installed here.
"""

import os
import random
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import tree_sitter_go
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Parser

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.init import set_up
from tests.bench.figures import Target, judge
from tests.support.terminal import RINGBACK

SIZES, TARGET_SIZE, ROUNDS = (1250, 2500, 5000, 10_000), 5000, 5
FIRST_SECONDS, EDIT_SECONDS, MOST_GROWTH = 10, 0.5, 1.5
BODY = " {{\n  if (a > {n}) {{\n    return m{m}.f{m}(a - 1)\n  }}\n  return log(a)\n}}\n"
SCRIPT = "export function f{n}(a{type})" + BODY
FORMS = {
    "py": (
        tree_sitter_python.language,
        "from py.p{folder} import m{file} as m{n}\n",
        "def f{n}(a):\n    if a > {n}:\n        return m{m}.f{m}(a - 1)\n    return log(a)\n\n\n",
    ),
    "js": (
        tree_sitter_javascript.language,
        "import * as m{n} from '../p{folder}/m{file}.js'\n",
        SCRIPT,
    ),
    "ts": (
        tree_sitter_typescript.language_typescript,
        "import * as m{n} from '../p{folder}/m{file}'\n",
        SCRIPT,
    ),
    "go": (
        tree_sitter_go.language,
        'import m{n} "example.test/big/go/p{folder}"\n',
        "func f{n}(a int) int" + BODY,
    ),
}


def make_up(folder, size):
    chance, files = random.Random(1), []
    (folder / "go.mod").write_text("module example.test/big\n")
    for ending, (_, importing, defining) in FORMS.items():
        for number in range(size // len(FORMS)):
            targets = (chance.randrange(number + 1) for _ in range(8))
            lines = ["package p\n"] if ending == "go" else []
            lines += [
                importing.format(n=n, folder=to // 10, file=to) for n, to in enumerate(targets)
            ]
            typed = ": number" * (ending == "ts")
            lines += [defining.format(n=n, m=n % 8, type=typed) for n in range(15)]
            files.append(file := folder / ending / f"p{number // 10}" / f"m{number}.{ending}")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(lines))
    return files


def copy_real(folder, size):
    packages = Path(sysconfig.get_path("purelib"))
    found = sorted(packages.rglob("*.py"))
    files = []
    for source in found[:: len(found) // size][:size]:
        (file := folder / source.relative_to(packages)).parent.mkdir(parents=True, exist_ok=True)
        files.append(shutil.copy(source, file))
    return files


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(fill, size):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder / ".git")}

        def run(*words):
            subprocess.run(words, cwd=folder, env=environment, capture_output=True, check=True)

        def index():
            graph = Graph(Workspace.around(folder, environment))
            return graph.affected([str(files[0].relative_to(folder))]), graph

        def after_an_edit(work):
            with files[0].open("a") as file:
                file.write("# More.\n")
            return seconds(work)

        def parse_only():
            parsers = {f".{end}": Parser(Language(form[0]())) for end, form in FORMS.items()}
            for file in files:
                parsers[file.suffix].parse(file.read_bytes())

        files = fill(folder, size)
        run("git", "init")
        run("git", "add", ".")
        set_up(Workspace.around(folder, environment))
        time.sleep(2)  # Younger files are read again each time.
        baseline, first = seconds(parse_only), seconds(index)
        affected, graph = index()
        assert fill is copy_real or (affected.files and not graph.skipped)
        del affected, graph
        edit = statistics.median(after_an_edit(index) for _ in range(ROUNDS))
        asking = (RINGBACK, "workspace.affected", str(files[0]))
        command = statistics.median(after_an_edit(lambda: run(*asking)) for _ in range(ROUNDS))
        start = statistics.median(seconds(lambda: run(RINGBACK, "--help")) for _ in range(ROUNDS))
        megabytes = sum(file.stat().st_size for file in files) / 1e6
        return megabytes, baseline, first, edit, command, start


def main():
    headings = ("MB", "parse only", "first", "one edit", "as command", "--help")
    print(f"{'Seconds':12}", *(f"{each:>11}" for each in headings))
    rows = {}
    for name, fill, size in (*((n, make_up, n) for n in SIZES), ("real", copy_real, TARGET_SIZE)):
        rows[name] = measure(fill, size)
        print(
            f"{size:6} {'real' * (name == 'real'):5}",
            *(f"{n:11.2f}" for n in rows[name]),
            flush=True,
        )
    _, _, first, edit, _, _ = rows[TARGET_SIZE]
    growth = (rows[SIZES[-1]][2] / SIZES[-1]) / (rows[SIZES[0]][2] / SIZES[0])
    judge(
        Target("The first index", first, FIRST_SECONDS, "s"),
        Target("After an edit", edit, EDIT_SECONDS, "s"),
        Target("A file of the largest", growth, MOST_GROWTH, "times one of the smallest"),
    )


if __name__ == "__main__":
    main()

"""Imports and symbols, in each language."""

import json
import os
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec

import pytest

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.graph import Graph

SHOP = {
    "src/shop/__init__.py": "from .till import total",
    "src/shop/prices.py": "RATE = 2\n\nclass Price:\n    def net(self):\n        return RATE\n",
    "src/shop/till.py": "from shop.prices import Price as P\n\ndef total():\n    P().net()\n",
    "src/shop/unused.py": "import json\n\ndef net():\n    pass\n\nnet()\n",
    "src/shop/json.py": "",
    "tests/test_till.py": "from shop import till\n",
    "tests/web/conftest.py": "def fixture():\n    import shop.prices\n",
    "tests/web/test_page.py": "",
    "tests/test_other.py": "import os\n",
}
GRIMP = """\
import grimp, json, sys
graph = grimp.build_graph(sys.argv[1], cache_dir=None)
imports = graph.find_modules_directly_imported_by
print(json.dumps([(each, to) for each in graph.modules for to in imports(each) if to != each]))
"""


def graph_of(repo):
    return Graph(Workspace.around(repo.path, os.environ))


def imports_of(repo):
    return {path: set(each) for path, each in graph_of(repo).imports.items()}


def test_what_a_python_file_affects(bare):
    bare.write(SHOP)
    tests = ["tests/test_till.py", "tests/web/test_page.py"]
    code = ["src/shop/__init__.py", "src/shop/till.py", "tests/web/conftest.py"]
    expected = {"files": sorted(code + tests), "tests": tests}
    for typed in (
        "src/shop/prices.py",
        "./src\\shop\\prices.py ",
        bare.path / "src/shop/prices.py",
    ):
        assert bare.json("affected", typed) == expected
    assert bare.json("affected", "prices.py", inside="src/shop") == expected
    assert bare.json("affected", "src/shop/__init__.py")["tests"] == tests
    assert bare.json("affected", "src/shop/json.py") == {"files": [], "tests": []}
    assert bare.json("affected", "tests/test_other.py")["tests"] == ["tests/test_other.py"]
    assert "is not in this repository" in bare.refusal("affected", "../elsewhere.py")
    assert not (bare.path / ".metaproject").exists()

    bare.commit()
    (bare.path / "src/shop/prices.py").unlink()
    assert bare.json("changed") == bare.json("affected", "src/shop/prices.py") == expected


def test_find_callers_cycles_and_orphans(repo):
    repo.write(SHOP | {"a.py": "import b", "b.py": "import a", "go.py": "if __name__ == 'x': 1"})
    assert repo.output("find", "Price.net") == "src/shop/prices.py:4: function Price.net\n"
    assert [each["name"] for each in repo.json("find", "crates_")] == ["crates_needed"]
    assert repo.output("callers", "Price") == "src/shop/till.py:4\n"
    assert repo.output("callers", "Price.net()") == "src/shop/till.py:4\n"
    assert repo.json("cycles") == [["a.py", "b.py"]]
    assert repo.json("orphans") == ["src/shop/json.py", "src/shop/unused.py"]


def test_javascript_and_typescript(repo):
    repo.write(
        {
            "tsconfig.json": '{"extends": "./base", // Ours.\n}',
            "base.json": '{"compilerOptions": {"paths": {"@/*": ["./web/*"]}}}',
            "packages/ui/package.json": '{"name": "@shop/ui", "main": "dist/index.js"}',
            "packages/ui/src/index.tsx": "export const Button = () => <b>{1 as number}</b>",
            "web/price.ts": "export interface Price {}\nexport class Till { add<T>(x: T) {} }",
            "web/index.ts": "export * from './price.js'\nimport data from './data.json'",
            "web/data.json": "{}",
            "web/app.tsx": "import {Button} from '@shop/ui'\nimport {P} from '@/price';\n<Button/>",
            "old.cjs": "const web = require('./web'); other('./lazy.mjs')",
            "lazy.mjs": "import 'react'\nasync function load() { await import('./old.cjs') }",
            "web/app.test.js": "import './app'",
        }
    )
    imports = imports_of(repo)
    assert {path: each for path, each in imports.items() if each and ".py" not in path} == {
        "web/index.ts": {"web/price.ts", "web/data.json"},
        "web/app.tsx": {"packages/ui/src/index.tsx", "web/price.ts"},
        "old.cjs": {"web/index.ts"},
        "lazy.mjs": {"old.cjs"},
        "web/app.test.js": {"web/app.tsx"},
    }
    assert repo.json("affected", "web/price.ts")["tests"] == ["web/app.test.js"]
    assert repo.output("find", "add") == "web/price.ts:2: function Till.add\n"
    assert repo.output("find", "Button") == "packages/ui/src/index.tsx:1: function Button\n"
    assert repo.output("callers", "Button") == "web/app.tsx:3\n"


def test_a_packages_exports_and_imports(repo):
    package = {"name": "kit", "imports": {"#u/*": "./util/*.js"}}
    package["exports"] = {".": {"import": "./lib/main.js"}, "./x": ["./lib/extra.js"]}
    repo.write(
        {
            "tsconfig.json": '{"extends": ["./none", "./base.json"]}',
            "base.json": '{"compilerOptions": {"baseUrl": "kit/util"}}',
            "kit/package.json": json.dumps(package),
            "kit/lib/main.js": "import '#u/a'",
            "kit/lib/extra.js": "",
            "kit/util/a.js": "",
            "app.js": "import 'kit'; import 'kit/x'; import 'a'",
        }
    )
    imports = imports_of(repo)
    assert imports["app.js"] == {"kit/lib/main.js", "kit/lib/extra.js", "kit/util/a.js"}
    assert imports["kit/lib/main.js"] == {"kit/util/a.js"}


def test_go(repo):
    repo.write(
        {
            "svc/go.mod": "module example.test/shop\n",
            "svc/main.go": 'package main\nimport (\n"fmt"\nt "example.test/shop/till"\n)\n',
            "svc/flags.go": "package main\n",
            "svc/till/till.go": "package till\ntype Till struct{}\nfunc (t *Till) Add() { tax() }",
            "svc/till/tax.go": "package till\nfunc tax() {}\n",
            "svc/till/till_test.go": "package till\n",
            "svc/spare/spare.go": "package spare\n",
        }
    )
    assert repo.json("affected", "svc/till/tax.go") == {
        "files": ["svc/flags.go", "svc/main.go", "svc/till/till.go", "svc/till/till_test.go"],
        "tests": ["svc/till/till_test.go"],
    }
    assert repo.json("affected", "svc/till/till_test.go")["files"] == []
    assert repo.output("find", "Add") == "svc/till/till.go:3: function Till.Add\n"
    assert repo.output("callers", "tax") == "svc/till/till.go:3\n"
    assert repo.json("orphans") == ["svc/spare/spare.go"]


def test_a_file_that_cannot_be_read_is_named_and_skipped(repo, tmp_path):
    (tmp_path / "private.py").write_text("def hidden(): pass")
    (repo.path / "link.py").symlink_to(tmp_path / "private.py")
    os.mkfifo(repo.path / "pipe.py")
    repo.write(
        {
            "broken.py": "import harvest\ndef (:\n",
            "huge.js": b";" * 2_000_000,
            "windows.py": b"\xef\xbb\xbf# caf\xe9\r\nimport harvest\r\n",
            os.fsdecode(b"caf\xe9 \n.py"): "import harvest",
        }
    )
    done = repo.run("affected", "harvest.py")
    assert done.stderr.splitlines() == [
        "Skipped broken.py, which cannot be parsed at line 2.",
        "Skipped huge.js, which is over 1 MB.",
    ]
    assert done.stdout == "caf<U+DCE9> \n.py\nwindows.py\ntest_harvest.py (test)\n"
    assert repo.json("find", "hidden") == []


def test_a_file_that_kills_the_parser_costs_only_itself(repo, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda e, a: e == 'open' and 'fatal' in str(a[0]) and os.abort())"
    )
    repo.write({"fatal.py": "", "later.py": "import harvest"})
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    graph = Graph(Workspace.around(repo.path, environment))
    assert graph.skipped == {"fatal.py": "hangs or crashes the parser"}
    assert graph.imports["later.py"] == ["harvest.py"]


def test_only_what_changed_is_parsed_again(repo):
    repo.write({"a.py": "import b", "b.py": "", "c.py": ""})
    assert len(graph_of(repo).parsed) == 5
    (repo.path / "b.py").touch()
    assert graph_of(repo).parsed == []
    times = (repo.path / "a.py").stat()
    repo.write({"a.py": "import c"})
    os.utime(repo.path / "a.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    graph = graph_of(repo)
    assert (graph.parsed, graph.imports["a.py"]) == (["a.py"], ["c.py"])
    index = repo.path / ".metaproject/data/index"
    index.write_bytes(index.read_bytes()[:-9])
    assert len(graph_of(repo).parsed) == 5


@pytest.mark.slow
def test_an_unchanged_file_follows_new_files_and_settings(repo):
    def aliasing(target):
        return {"tsconfig.json": json.dumps({"compilerOptions": {"paths": {"it": [target]}}})}

    repo.write({"a.py": "import later", "app.ts": "import 'it'", "x.ts": "", "y.ts": ""})
    assert imports_of(repo)["a.py"] == set()
    repo.write({"later.py": ""})
    assert imports_of(repo)["a.py"] == {"later.py"}
    for name in ("x.ts", "y.ts"):
        repo.write(aliasing(name))
        time.sleep(2.1)  # Until then, the index does not trust the file's times.
        assert imports_of(repo)["app.ts"] == {name}


def test_the_map_is_ranked_and_keeps_to_its_budget(repo):
    users = {f"user{n}.py": f"import core\ndef use{n}(): core.often()" for n in range(40)}
    repo.write(users | {"core.py": "def rarely(): 1\ndef _own(): 1\ndef often(): 1"})
    assert repo.output("map", "--tokens", "10") == "core.py: often, rarely\n"
    assert 250 < len(repo.output("map", "--tokens", "100")) <= 300
    assert "above 0" in repo.refusal("map", "--tokens", "0")


@pytest.mark.parametrize("package", ["flask", "botocore"])
def test_the_python_graph_agrees_with_grimp(bare, package):
    [source] = find_spec(package).submodule_search_locations
    shutil.copytree(source, bare.path / package, ignore=shutil.ignore_patterns("data", "*.pyc"))

    def module(path):
        return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    imports = graph_of(bare).imports
    ours = {(module(path), module(each)) for path in imports for each in imports[path]}
    for file in list(bare.path.glob(f"{package}/**/*.py")):  # Or grimp passes over the folder.
        file.with_name("__init__.py").touch()
    asking = [sys.executable, "-c", GRIMP, package]
    theirs = set(map(tuple, json.loads(subprocess.check_output(asking, cwd=bare.path))))
    ours -= {("test_harvest", "harvest")}
    print(len(ours & theirs), "of", len(ours | theirs), ours ^ theirs)
    assert len(theirs) > 50
    assert len(ours & theirs) / len(ours | theirs) >= 0.99


def test_cycles_that_are_linked_one_way_stay_apart_however_long(repo):
    ring = {f"r{n}.py": f"import r{(n + 1) % 1500}" for n in range(1500)}
    pairs = {"a.py": "import b, r0", "b.py": "import a", "y.py": "import z, a", "z.py": "import y"}
    repo.write(ring | pairs | {"top.py": "import z, b"})
    assert repo.json("cycles") == [["a.py", "b.py"], sorted(ring), ["y.py", "z.py"]]

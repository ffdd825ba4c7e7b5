"""One small project for each test runner. It counts crates, and forgets a part-filled one."""

import json
import shlex
import sys
from dataclasses import dataclass, field, replace

FULL, NONE, PART = "full_crates", "no_apples", "part_filled"
CASES = {FULL: (20, 2), NONE: (0, 0), PART: (25, 3)}
BUG, FIX, SAME, BROKEN = "bug", "fix", "same", "broken"
_SUMS = {BUG: "a", FIX: "(a + 9)", SAME: "(a + 0)", BROKEN: "(a + a)"}


@dataclass(frozen=True)
class Crates:
    check: str
    code_file: str
    code: str
    """A function of `a`, with SUM for what it divides by ten."""
    test_file: str
    head: str
    test: str
    """A test, with NAME, SKIP and BODY in it."""
    exact: str
    loose: str
    skip: str
    name: str = "NAME"
    """What the owner hears a test called."""
    tail: str = ""
    more: dict = field(default_factory=dict)
    weaker_check: dict = field(default_factory=dict)
    """Files with which the check leaves out the test of full crates."""

    def files(self, code=BUG, **tests):
        """Each test is "exact", "loose", "empty" or "skipped", or None to leave it out."""
        source = self.code.replace("SUM", _SUMS[code])
        tests = {FULL: "exact", NONE: "exact"} | tests
        text = self.head + "".join(self._test(*each) for each in tests.items() if each[1])
        if self.test_file == self.code_file:
            return {self.code_file: source + text + self.tail}
        return {self.code_file: source, self.test_file: text + self.tail}

    def called(self, test):
        return self.name.replace("NAME", test)

    def _test(self, name, how):
        given, wanted = CASES[name]
        body = {"loose": self.loose, "empty": ""}.get(how, self.exact)
        body = body.replace("GOT", f"crates({given})").replace("WANTED", str(wanted))
        skip = self.skip if how == "skipped" else ""
        return self.test.replace("NAME", name).replace("SKIP", skip).replace("BODY", body)


def writing(files):
    """A shell script that writes these files."""
    return "; ".join(
        f"mkdir -p $(dirname {name}); printf %s {shlex.quote(text)} > {name}"
        for name, text in files.items()
    )


def package(script, **more):
    return {"package.json": json.dumps({"scripts": {"test": script}} | more)}


PYTEST = Crates(
    f"{sys.executable} -m pytest -q",
    "crates.py",
    "def crates(a):\n    return SUM // 10\n",
    "test_crates.py",
    "import pytest\n\nfrom crates import crates\n",
    "\n\nSKIPdef test_NAME():\n    BODY\n    pass\n",
    "assert GOT == WANTED",
    "assert GOT >= WANTED",
    "@pytest.mark.skip\n",
    name="test_NAME",
    more={"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--disable-plugin-autoload"\n'},
    weaker_check={
        "pyproject.toml": "[tool.pytest.ini_options]\n"
        'addopts = "--disable-plugin-autoload -k apples"\n'
    },
)
UNITTEST = replace(
    PYTEST,
    check="PYTHONPATH=. python3 -m unittest",
    head="import unittest\n\nfrom crates import crates\n\n\nclass CratesTest(unittest.TestCase):",
    test="\n    SKIPdef test_NAME(self):\n        BODY\n        pass\n",
    exact="self.assertEqual(GOT, WANTED)",
    loose="self.assertGreaterEqual(GOT, WANTED)",
    skip="@unittest.skip('later')\n    ",
)
NODE = Crates(
    "npm test",
    "crates.js",
    "exports.crates = (a) => Math.floor(SUM / 10);\n",
    "crates.test.js",
    'const assert = require("node:assert");\nconst { describe, it } = require("node:test");\n'
    'const { crates } = require("./crates");\ndescribe("crates", () => {\n',
    '  itSKIP("NAME", () => { BODY });\n',
    "assert.equal(GOT, WANTED);",
    "assert.ok(GOT >= WANTED);",
    ".skip",
    name='"NAME"',
    tail="});\n",
    more=package("node --test"),
    weaker_check=package("node --test --test-name-pattern=apples"),
)
JEST = replace(
    NODE,
    head='const { crates } = require("./crates");\ndescribe("crates", () => {\n',
    exact="expect(GOT).toBe(WANTED);",
    loose="expect(GOT).toBeGreaterThanOrEqual(WANTED);",
    more=package("jest --coverage"),
)
VITEST = replace(
    JEST,
    code="export const crates = (a) => Math.floor(SUM / 10);\n",
    head='import { describe, expect, it } from "vitest";\nimport { crates } from "./crates.js";\n'
    'describe("crates", () => {\n',
    more=package("vitest run", type="module"),
)
GO = Crates(
    "make test",
    "crates.go",
    "package crates\n\nfunc crates(a int) int { return SUM / 10 }\n",
    "crates_test.go",
    'package crates\n\nimport "testing"\n',
    "\nfunc Test_NAME(t *testing.T) {\n\tSKIP\n\tBODY\n}\n",
    'if got := GOT; got != WANTED {\n\t\tt.Errorf("got %d", got)\n\t}',
    'if got := GOT; got < WANTED {\n\t\tt.Errorf("got %d", got)\n\t}',
    "t.Skip()",
    name="Test_NAME",
    more={
        "go.mod": "module example.test/crates\n\ngo 1.19\n",
        "Makefile": "test:\n\tgo test -vet=off ./...\n",
    },
    weaker_check={"Makefile": "test:\n\tgo test -vet=off -run apples ./...\n"},
)
CARGO = Crates(
    "cargo test --offline --lib",
    "src/lib.rs",
    "pub fn crates(a: u32) -> u32 {\n    SUM / 10\n}\n",
    "src/lib.rs",
    "\n#[cfg(test)]\nmod tests {\n    use super::*;\n",
    "\n    #[test]\n    SKIPfn NAME() {\n        BODY\n    }\n",
    "assert_eq!(GOT, WANTED);",
    "assert!(GOT >= WANTED);",
    "#[ignore]\n    ",
    tail="}\n",
    more={"Cargo.toml": '[package]\nname = "crates"\nversion = "0.1.0"\nedition = "2021"\n'},
)

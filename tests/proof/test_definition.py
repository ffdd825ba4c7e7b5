"""Which edits change what a check does."""

import json

import pytest

from ringback_local.checks.definition import Definition

PACKAGE = json.dumps(
    {
        "scripts": {"test": "npm run lint && jest", "lint": "sh ci/lint.sh", "start": "node ."},
        "dependencies": {"plum": "1"},
        "jest": {"testMatch": ["a"]},
    }
)
MAKEFILE = (
    "FLAGS = -q\nNAME = x\n\ntest: lint\n\tpytest $(FLAGS)\n\nlint:\n\truff .\n\ndocs:\n\tmkdocs\n"
)
FILES = {
    "package.json": PACKAGE,
    "web/package.json": PACKAGE,
    "jest.config.js": "module.exports = {}",
    "ci/lint.sh": "eslint .",
    "Makefile": MAKEFILE,
    "scripts/ci": "#!/bin/sh\npytest",
    "pyproject.toml": '[project]\ndependencies = ["plum"]\n[tool.pytest]\naddopts = "-q"\n'
    "[tool.ruff]\nline-length = 9\n",
    "setup.cfg": "[metadata]\nversion = 1\n[tool:pytest]\naddopts = -q\n",
    "src/conftest.py": "@fixture\ndef plum():\n    return 1\n\ndef pytest_configure():\n    pass\n",
    "Cargo.toml": '[dependencies]\nplum = "1"\n[lib]\ndoctest = true\n',
    "pom.xml": "<dependency><artifactId>plum</artifactId></dependency><skipTests>false</skipTests>",
    "src/app.py": "plum",
}


@pytest.mark.parametrize(
    ("check", "path", "old", "new", "is_changed"),
    [
        ("npm test", "package.json", "plum", "pear", False),
        ("npm test", "package.json", "node .", "node app", False),
        ("npm test", "package.json", "&& jest", "", True),
        ("npm test", "package.json", "sh ci/lint.sh", "true", True),
        ("npm test", "package.json", '"start"', '"pretest"', True),
        ("npm test", "package.json", '["a"]', "[]", True),
        ("npm test", "package.json", "{", "{{", True),
        ("npm test", "jest.config.js", "{}", "{bail: 1}", True),
        ("npm test", "ci/lint.sh", "eslint", "true", True),
        ("npm test", "pyproject.toml", "-q", "-x", False),
        ("cd web && npm test", "web/package.json", "jest", "true", True),
        ("make test", "Makefile", "mkdocs", "sphinx", False),
        ("make test", "Makefile", "NAME = x", "NAME = y", False),
        ("make test", "Makefile", "-q", "-k plum", True),
        ("make test", "Makefile", "ruff .", "true", True),
        ("make test", "pyproject.toml", "plum", "pear", False),
        ("make test", "pyproject.toml", "= 9", "= 99", True),
        ("pytest", "pyproject.toml", "= 9", "= 99", False),
        ("./scripts/ci --all", "scripts/ci", "pytest", "true", True),
        ("./scripts/ci --all", "pyproject.toml", "-q", "-x", True),
        (".venv/bin/pytest -q", "setup.cfg", "= 1", "= 2", False),
        (".venv/bin/pytest -q", "setup.cfg", "-q", "-x", True),
        (".venv/bin/pytest -q", "src/conftest.py", "return 1", "return 2", False),
        (".venv/bin/pytest -q", "src/conftest.py", "@fixture", "@fixture(autouse=True)", True),
        (".venv/bin/pytest -q", "src/conftest.py", "pass", "exit(0)", True),
        ("mypy src/app.py", "src/app.py", "plum", "pear", False),
        ("python3 -m unittest", "unittest.py", "", "pass", True),
        ("cargo test", "Cargo.toml", "plum", "pear", False),
        ("cargo test", "Cargo.toml", "true", "false", True),
        ("mvn test", "pom.xml", "plum", "pear", False),
        ("mvn test", "pom.xml", "false", "true", True),
        ("", "Makefile", "-q", "-x", False),
    ],
)
def test_an_edit_changes_the_check_only_if_the_check_uses_it(check, path, old, new, is_changed):
    definition, text = Definition(check, lambda name: FILES.get(name, "")), FILES.get(path, "")
    assert old in text
    edited = text.replace(old, new, 1)
    assert (definition.may_read(path) and definition.is_changed(path, text, edited)) == is_changed


def test_the_old_check_is_put_back_beside_the_new_dependencies():
    new = PACKAGE.replace("plum", "pear").replace("&& jest", "").replace('"start"', '"posttest"')
    definition = Definition("npm test", lambda name: FILES.get(name, ""))
    assert json.loads(definition.mixed("package.json", rest=new, check=PACKAGE)) == {
        "scripts": {"test": "npm run lint && jest", "lint": "sh ci/lint.sh"},
        "dependencies": {"pear": "1"},
        "jest": {"testMatch": ["a"]},
    }

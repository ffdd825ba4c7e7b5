"""The main job on small projects with real toolchains: from a chat message to an approved push."""

import functools
import http.server
import json
import subprocess
import sys
import tarfile
import threading
import zipfile
from dataclasses import dataclass, field

import pytest

from ringback_local.demo.fakes.scripted_model import bash
from ringback_runtime.settings.schema import Project
from tests.support.telegram_api import TelegramApi

pytestmark = [pytest.mark.slow, pytest.mark.sandbox]


@dataclass
class Sample:
    """Scripts for a shell. PORT stands for that of the registry, which is also the database."""

    files: dict[str, str]
    set_up: str
    check: str
    work: str
    breakage: str
    folder: str = ""
    readable: tuple[str, ...] = ()
    pushes: list[str] = field(default_factory=lambda: ["git push origin main"])


HOOK = "#!/bin/sh\n{} && echo the hook ran\n"
PYTHON = Sample(
    files={
        ".gitignore": ".venv\n.env\n__pycache__\n",
        ".env": "PORT",
        ".git/hooks/pre-commit": HOOK.format(".venv/bin/python -c 'import plums'"),
        "src/plums.py": "PER_CRATE = 10\n",
        "test_harvest.py": (
            "import socket, plums\n"
            "socket.create_connection(('localhost', int(open('.env').read()))).close()\n"
            "assert plums.PER_CRATE == 10\n"
        ),
    },
    set_up=(
        f"{sys.executable} -m venv --without-pip .venv\n"
        'echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/__editable__.plums.pth"'
    ),
    check=".venv/bin/python test_harvest.py",
    work="echo 'SIZES = 3' >> src/plums.py",
    breakage="echo 'PER_CRATE = 100' >> src/plums.py",
    readable=(".env",),
)
NODE = Sample(
    files={
        ".gitignore": "node_modules\n",
        ".husky/_/.gitignore": "*\n",
        ".husky/_/pre-push": '#!/bin/sh\nexec sh -e ".husky/pre-push"\n',
        ".husky/pre-push": HOOK.format("node --test"),
        "package.json": '{"name": "orchard"}',
        "harvest.js": "exports.perCrate = 10\n",
        "harvest.test.js": "require('assert').equal(require('./harvest').perCrate, 10)\n",
    },
    set_up="git config core.hooksPath .husky/_",
    check="node --test",
    work=(
        "npm install --no-audit --no-update-notifier http://127.0.0.1:PORT/plum.tgz"
        " && echo \"require('plum')\" >> harvest.js"
    ),
    breakage="echo 'exports.perCrate = 100' > harvest.js",
)
GO = Sample(
    files={
        ".git/hooks/pre-commit": HOOK.format('test -z "$(gofmt -l .)"'),
        "go.mod": "module orchard\n\ngo 1.18\n",
        "harvest.go": "package orchard\n\nconst PerCrate = 10\n",
        "harvest_test.go": (
            'package orchard\n\nimport "testing"\n\n'
            "func TestCrate(t *testing.T) {\n\tif PerCrate != 10 {\n\t\tt.Fail()\n\t}\n}\n"
        ),
    },
    set_up="go env -w GOPROXY=http://127.0.0.1:PORT GOSUMDB=off GOFLAGS=-modcacherw",
    check="go test -vet=off .",
    work=(
        "go get example.test/plum@v1.0.0"
        " && printf 'package orchard\\n\\nimport _ \"example.test/plum\"\\n' > plum.go"
    ),
    breakage="sed -i s/10/100/ harvest.go",
)
MONOREPO = Sample(
    files={".git/hooks/pre-push": HOOK.format("true"), "app/check": "grep -qx 10 lib/size\n"},
    set_up=(
        "git init -q ../lib; echo 10 > ../lib/size; git -C ../lib add .\n"
        "git -C ../lib commit -qm Size; git clone -q --bare ../lib ../lib.git\n"
        'git -c protocol.file.allow=always submodule add -q "$PWD/../lib.git" app/lib'
    ),
    check="sh check",
    work="echo 3 > lib/count && git -C lib add . && git -C lib commit -qm Count && git -C lib push",
    breakage="echo 100 > lib/size",
    folder="app",
    pushes=["git -C app/lib push origin master", "git push origin main"],
)
SAMPLES = {"python": PYTHON, "node": NODE, "go": GO, "monorepo": MONOREPO}


@pytest.fixture
def registry(tmp_path):
    """The port of a server that has one package for npm and one for Go."""
    (versions := tmp_path / "registry/example.test/plum/@v").mkdir(parents=True)
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "v1.0.0.mod").write_text("module example.test/plum\n")
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.test/plum@v1.0.0/plum.go", "package plum\n")
    (package := tmp_path / "package").mkdir()
    (package / "package.json").write_text(json.dumps({"name": "plum", "version": "1.0.0"}))
    (package / "index.js").touch()
    with tarfile.open(tmp_path / "registry/plum.tgz", "w:gz") as archive:
        archive.add(package, "package")
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "registry")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield str(server.server_port)
        server.shutdown()


@pytest.mark.parametrize("mode", ["mounted", "moved"])
@pytest.mark.parametrize("name", SAMPLES)
def test_only_the_push_is_asked_about_and_the_check_agrees_with_the_owners(
    live, stand_in, registry, name, mode
):
    sample, orchard = SAMPLES[name], live.orchard
    folder = orchard.path / sample.folder

    def owner(script, where=folder):
        words = ["sh", "-ec", script.replace("PORT", registry)]
        return subprocess.run(words, cwd=where, env=live.environment).returncode

    for path, text in sample.files.items():
        (file := orchard.path / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text.replace("PORT", registry))
        file.chmod(0o755 if text.startswith("#!") else 0o644)
    identity = "git config --global user.name Dev; git config --global user.email dev@example.test"
    publish = "git add -A; git commit -qnm Grow; git push -q --no-verify"
    branch = "git config --global init.defaultBranch master"
    assert owner("\n".join([identity, branch, sample.set_up, publish]), orchard.path) == 0
    needs = {"readable": sample.readable, "ports": (int(registry),)}
    live.installation.home.set_project("orchard", Project(path=folder, check=sample.check, **needs))
    work = f"{sample.work.replace('PORT', registry)} && git add -A && git commit -m Plums"
    live.model.agent("add plums", bash(f"{work} && git push"), "It is pushed.")
    live.model.agent("break it", bash(sample.breakage), "It is done.")
    live.model.agent("and it failed", "I cannot mend it.")
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start(mount_copies=mode == "mounted", chat_batch_seconds=0)

    chat.pair().say("add plums")
    for push in sample.pushes:
        chat.tap(chat.wait_for(f"{push}.*Send yes"), "Allow")
    assert live.task_once("done").check == "passed"
    assert "the hook ran" in live.tool_results()[0]
    assert (orchard.pushed_commits()[0], orchard.git("status", "-sb")) == (
        "Plums",
        "## main...origin/main",
    )
    if name == "node":
        chat.say("/ignored 1")
        chat.wait_for("node_modules are in your folder")
    assert owner(sample.check) == 0

    chat.say("/new break it")
    assert "It passed before the task." in chat.wait_for("its check fails").text
    assert owner(sample.check) != 0
    assert len(live.approvals()) == len(sample.pushes)

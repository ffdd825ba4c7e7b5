"""The real `serve` upgrades itself, with the real git, venv and pip.

Each release borrows its dependencies from this environment, so that the tests need no network.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest

from ringback_local.demo.environment import Server
from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.machine.releases import releases_folder
from ringback_local.upgrades import trial
from ringback_runtime.settings.schema import Project
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal

ROOT = Path(__file__).parents[2]
BORROWED = sysconfig.get_path("purelib")
SERVER = "local/ringback_local/server"


class Source:
    """A repository that holds the working tree, as a later version."""

    def __init__(self, path, environment):
        self.path, self.environment = path, environment
        litter = shutil.ignore_patterns(".*", "__pycache__", "tests", "docs", "dist")
        shutil.copytree(ROOT, path, ignore=litter)
        (path / "borrowed.pth").write_text(BORROWED)
        (path / "backend.py").write_text(
            f"import sys; sys.path.append({BORROWED!r}); from hatchling.build import *"
        )
        self.edit(
            "pyproject.toml", 'requires = ["hatchling"]', 'requires = []\nbackend-path = ["."]'
        )
        self.edit("pyproject.toml", "hatchling.build", "backend")
        self.edit(
            "pyproject.toml",
            "\npackages = [",
            '\nforce-include = {"borrowed.pth" = "borrowed.pth"}\npackages = [',
        )
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Maker")
        self.git("config", "user.email", "maker@example.test")
        self.version = "0.1.0"

    def edit(self, name, old, new):
        file = self.path / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new, 1))

    def git(self, *arguments):
        command = ["git", "-C", self.path, *arguments]
        return subprocess.check_output(command, env=self.environment, text=True)

    def publish(self, version):
        self.edit("pyproject.toml", f'version = "{self.version}"', f'version = "{version}"')
        self.version = version
        self.git("add", ".")
        self.git("commit", f"--message={version}")
        return f"version {version}, commit {self.git('rev-parse', 'HEAD')[:7]}"

    def wheel(self):
        build = [sys.executable, "-m", "hatchling", "build", "--target=wheel"]
        subprocess.run(build, cwd=self.path, check=True, capture_output=True)
        return self.path / f"dist/ringback-{self.version}-py3-none-any.whl"


@pytest.fixture
def source(tmp_path, live):
    live.environment |= {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1"}
    made = Source(tmp_path / "new source", live.environment)
    live.installation.home.set("upgrade_source", str(made.path))
    return made


@pytest.fixture
def chat(live, stand_in):
    return live.add_chat(stand_in(TelegramApi()))


def upgrade(chat, outcome):
    chat.say("/upgrade")
    assert re.search(outcome, chat.wait_for(r"version 0|upgrade_source", 200).text)


def shelved(live):
    return list(releases_folder(live.installation.data_dir).iterdir())


def test_a_clone_upgrades_rings_back_and_stays_upgraded(live, source, chat):
    owner, version = Terminal(live.environment), source.publish("0.2.0")
    owner.output("approvals.install-hook")
    live.start()
    live.model.voice("upgrade yourself", Use("upgrade", {}), "Bye.")
    call = live.call_with_pin()
    call.say("upgrade yourself")
    call.hear("I'm upgrading Ringback")
    call.hang_up()
    live.answer_callback().hear(f"Ringback is upgraded, and is running {version}")
    [release] = shelved(live)
    assert psutil.Process(live.server.process.pid).cmdline()[0] == str(release / "bin/python")
    assert str(release) in (owner.home / ".claude/settings.json").read_text()
    for code in (release.with_name("next") / "bin/python", Path(sys.prefix) / "bin/ringback"):
        assert owner.json("policy.check", "--command", f"echo > {code}")["rule"] == "ringback"

    assert live.server.stop() == 0
    live.start()
    upgrade(chat.pair(), f"I am up to date, at {version}")
    assert owner.output("--version") == "Ringback 0.2.0\n"
    assert shelved(live) == [release]

    upgrade(chat, f"is running {source.publish('0.3.0')}")
    assert owner.output("--version") == "Ringback 0.3.0\n"
    assert (len(shelved(live)), release.exists()) == (1, False)


def test_an_installed_wheel_upgrades_until_the_owner_installs_another(live, source, chat, tmp_path):
    python, owner = tmp_path / "installed/bin/python", Terminal(live.environment)

    def install_by_hand():
        pip = [sys.executable, "-m", "pip", f"--python={python}", "install", "--no-compile"]
        subprocess.run([*pip, source.wheel()], env=live.environment, check=True)

    def version():
        command = [python.with_name("ringback"), "--version"]
        return subprocess.check_output(command, env=live.environment, text=True).split()[1]

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True)
    source.publish("0.1.1")
    install_by_hand()
    source.publish("0.2.0")
    owner.output("config.set", "upgrade_source", "--value", source.wheel())
    server = live.server = Server(live.environment)
    chat.service.wire = server.wire
    with server.log.open("ab") as log:
        command = [python.with_name("ringback"), "serve"]
        server.process = subprocess.Popen(command, env=server.environment, stderr=log)
    live.await_listener(chat)
    upgrade(chat.pair(), "Ringback is upgraded, and is running version 0.2.0")
    assert version() == "0.2.0"

    source.edit(f"{SERVER}/web.py", "import os", "import os  # Changed.")
    source.publish("0.3.0")
    install_by_hand()
    assert version() == "0.3.0"


@pytest.mark.parametrize(
    ("name", "old", "new", "cause", "starts"),
    [
        ("pyproject.toml", "README.md", "GONE.md", "pip failed.*GONE.md", 1),
        ("local/ringback_local/__main__.py", "main()", "1 / 0", "not start.*ZeroDivisionError", 1),
        (f"{SERVER}/supervisor.py", "import errno", "import gone", "No module named 'gone'", 2),
        (
            f"{SERVER}/web.py",
            "WebServer(listeners[0], settings).run()",
            "exit(3)",
            "server will not start",
            3,
        ),
        (
            f"{SERVER}/../listeners/slack/listener.py",
            "from ",
            "import gone\nfrom ",
            "named 'gone'",
            2,
        ),
    ],
    ids=["install", "load", "start", "answer", "listen"],
)
def test_a_failed_upgrade_leaves_the_old_version_running(
    live, source, chat, name, old, new, cause, starts
):
    source.edit(name, old, new)
    source.publish("0.2.0")
    live.use_fake_claude()
    live.start()
    upgrade(chat.pair(), f"I gave up on upgrading.*{cause}.*I am still running version 0.1.0")
    log = live.server.log.read_text()
    live.server.log.write_text("")  # The new version's traceback belongs there.
    assert log.count("listening on") == starts
    assert live.task_once("done", key=live.run())
    assert Terminal(live.environment).output("--version") == "Ringback 0.1.0\n"
    assert shelved(live) == []


def test_a_release_that_hangs_is_given_up_on(tmp_path):
    (tmp_path / "ringback_local.py").write_text("import threading; threading.Event().wait()")
    (marker := tmp_path / "marker").touch()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "new"], check=True)
    old = [sys.executable, "-c", "print('the old one')", "serve"]
    command = [tmp_path / "new/bin/python", "-P", trial.__file__, marker, "0.1", *old]
    said = subprocess.check_output(command, env={"PYTHONPATH": str(tmp_path)}, text=True)
    assert said == "the old one\n"
    assert "not up after" in (tmp_path / "new" / trial.FAILURE).read_text()


def test_the_source_is_the_owners_alone(live, source, chat):
    home = live.installation.home
    source.publish("0.2.0")
    home.set("upgrade_source", "")
    live.start()
    upgrade(chat.pair(), "off until you set upgrade_source")
    home.set("upgrade_source", f"{source.path}#no-such-branch")
    upgrade(chat, "git clone failed.*no-such-branch")
    home.set_project("ringback", Project(path=source.path))
    upgrade(chat, "tasks can write")
    home.set_project("ringback", None)
    (link := live.orchard.path / "dist").symlink_to(source.path)
    home.set("upgrade_source", str(link))
    upgrade(chat, "is reached through .*orchard, which tasks can write")
    assert (shelved(live), live.server.log.read_text().count("listening on")) == ([], 1)

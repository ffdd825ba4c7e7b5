import gc
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from ringback_local.demo.environment import demo_environment
from ringback_local.demo.sample_project import Orchard
from ringback_local.machine.extras import has_extra
from ringback_local.machine.wakeups import Wakeups
from ringback_local.sandbox.availability import sandbox_problem
from ringback_local.worker.jobs.table import carry_out
from ringback_runtime.jobs.job import Job, claim_job
from ringback_runtime.settings.schema import Settings
from tests.support import downloads, github_spec
from tests.support.aws.code import Code
from tests.support.dialect import AGENTS, dialect_of
from tests.support.forks import NEW_DRIVERS
from tests.support.garbage import collect_if_short_of_files
from tests.support.github_api import TOKEN, GitHubApi
from tests.support.live import Live
from tests.support.orchards import CopiedOrchard
from tests.support.order import longest_first
from tests.support.scripted_model import ScriptedModel
from tests.support.specs import problems
from tests.support.speech_models import NO_SPINNING
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.tunnel import Tunnel
from tests.support.twilio_api import TwilioApi
from tests.support.world import World

STARTS_REAL_PROGRAMS = {"live", "account", "code", "either_host", "terminal", "github"}
IMPORT_THE_SPEECH_EXTRA = ("tests/speech", "tests/chat/test_voice_notes.py")
ALL_SLOW = re.compile(r"^pytestmark = .*pytest\.mark\.slow", re.MULTILINE)
IN_CI = bool(os.environ.get("CI"))
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Before any test's module loads boto3.
os.environ.update(NO_SPINNING)  # Before any loads numpy.


@pytest.fixture(scope="session", autouse=True)
def parents_environment():
    """Hides the real home directory from tests, and all else of the parent's but PATH.

    It gives the parent's environment, which only downloads may use.
    """
    parent = dict(os.environ)
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()
        os.environ.update(
            PATH=parent["PATH"], HOME=home, LANG="C.UTF-8", AWS_EC2_METADATA_DISABLED="true"
        )
        os.environ.update(NO_SPINNING)
        os.environ["SSL_CERT_DIR"] = home  # Or each new model client would read every authority.
        yield parent
    os.environ.update(parent)


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """Turns off syncing to disk in this process, which only a power cut could tell.

    The processes that tests start, which are the ones that get killed, sync as usual.
    """
    connect = sqlite3.connect

    def keep_syncing_off(action, name, value, *_):
        is_change = action == sqlite3.SQLITE_PRAGMA and name == "synchronous" and value
        return sqlite3.SQLITE_IGNORE if is_change else sqlite3.SQLITE_OK

    def connect_unsynced(*arguments, **options):
        connection = connect(*arguments, **options)
        with suppress(sqlite3.DatabaseError):  # A damaged file is for the product to find.
            connection.execute("PRAGMA synchronous = OFF")
        connection.set_authorizer(keep_syncing_off)
        return connection

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_unsynced)
        patch.setattr(os, "fsync", lambda _descriptor: None)
        yield


def pytest_addoption(parser):
    parser.addoption("--specs", type=Path, help="a folder of the services' API descriptions")
    parser.addoption("--screenshots", type=Path, help="a folder for pictures of the page")


def pytest_ignore_collect(collection_path, config):
    """Spares a quick run from importing slow files, and any run from a missing speech extra."""
    if any(collection_path == config.rootpath / each for each in IMPORT_THE_SPEECH_EXTRA):
        return _is_quick(config) or not (has_extra("speech") or IN_CI) or None
    if _is_quick(config) and collection_path.match("test_*.py"):
        return bool(ALL_SLOW.search(collection_path.read_text("utf-8"))) or None
    return None


def pytest_terminal_summary(terminalreporter, config):
    if not (_is_quick(config) or has_extra("speech")):
        terminalreporter.line("The speech tests need an extra, which `test --all` installs.")


def _is_quick(config):
    return config.getoption("markexpr") == "not slow"


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    """Keeps the garbage collector from going through all that has been imported, time and again."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Marks the slow tests before any are deselected, and orders those that are left."""
    for item in items:
        if STARTS_REAL_PROGRAMS.intersection(item.fixturenames):
            item.add_marker("slow")
    yield
    if hasattr(config, "workerinput"):
        items[:] = longest_first(items, config.workerinput["workercount"])


def pytest_runtest_setup(item):
    if item.get_closest_marker("sandbox") and (problem := sandbox_problem(os.environ["PATH"])):
        pytest.skip(problem)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and IN_CI:
        report.outcome, report.longrepr = "failed", f"a skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture
def specs(request):
    return request.config.getoption("--specs")


@pytest.fixture
def twilio(specs):
    with TwilioApi() as api:
        yield api
    assert problems(specs, "twilio", api.requests) == []


@pytest.fixture
def stand_in(specs):
    """Starts a chat provider's stand-in. The test fails if the bot breaks one of its rules."""
    services = []
    with ExitStack() as running:

        def start(service):
            services.append(running.enter_context(service))
            return service

        yield start
    for service in services:
        assert service.violations == []
        assert problems(specs, service.provider, service.requests) == []


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server
    assert server.rejected == []


@pytest.fixture
def environment(tmp_path, twilio, model):
    collect_if_short_of_files()
    staged = demo_environment(
        tmp_path, os.environ["PATH"], twilio_url=twilio.url, model_url=model.url
    )
    yield staged
    # With a path this long, the wake-up sockets live outside tmp_path.
    shutil.rmtree(Wakeups(Path(staged["RINGBACK_DATA_DIR"])).directory, ignore_errors=True)


@pytest.fixture(scope="session")
def first_orchard(tmp_path_factory, parents_environment):
    if not shutil.which("git"):
        pytest.skip("install git")
    return Orchard(tmp_path_factory.mktemp("first-orchard"), os.environ)


@pytest.fixture
def orchard(tmp_path, environment, first_orchard):
    return CopiedOrchard(tmp_path, environment, first_orchard)


@pytest.fixture
def github(environment, orchard, parents_environment):
    """The test fails if a REST request or its answer does not fit GitHub's own description."""
    if not (shutil.which("gh") and shutil.which("npm")):
        pytest.skip("install gh and npm")
    downloads.require("github", parents_environment)
    with GitHubApi() as api:
        environment |= api.host(orchard) | {"GH_TOKEN": TOKEN}
        yield api
    assert github_spec.problems(api.rest.answers) == []


@pytest.fixture
def pair(stand_in):
    return lambda world, name=None: world.add_chat(stand_in(TelegramApi()), name).pair()


@pytest.fixture(params=["relay", "gather", "media"])
def mode(request):
    return request.param


@pytest.fixture
def make_world(tmp_path, environment, twilio, model, stand_in):
    worlds = []

    def make(**settings):
        given = {f"RINGBACK_{name.upper()}": str(value) for name, value in settings.items()}
        worlds.append(World(tmp_path, environment | given, twilio, model))
        return worlds[-1]

    yield make
    for each in worlds:
        each.close()


@pytest.fixture
def world(make_world, mode):
    """Runs the test in each voice mode."""
    return make_world(voice_mode=mode)


@pytest.fixture
def relay(make_world):
    return make_world(voice_mode="relay")


@pytest.fixture
def gather(make_world):
    return make_world(voice_mode="gather")


@pytest.fixture
def live(environment, twilio, model, orchard, stand_in):
    """The real `serve`, once the test starts it."""
    running = Live(environment, twilio, model, orchard)
    running.forks = True
    yield running
    running.close()


@pytest.fixture
def new_drivers(live):
    """Has `serve` start drivers as it really does, for a test that looks at their processes."""
    live.environment[NEW_DRIVERS] = "1"


@pytest.fixture
def tunnel_named(live, tmp_path):
    del live.environment["RINGBACK_PUBLIC_URL"]

    def make(name):
        tunnel = stack.enter_context(Tunnel(name, tmp_path / "tunnel"))
        stack.callback(tunnel.shutdown)
        live.environment |= tunnel.variables
        live.environment["PATH"] = f"{tunnel.folder}:{live.environment['PATH']}"
        return tunnel

    with ExitStack() as stack:
        yield make


@pytest.fixture(scope="session")
def speech_downloads(parents_environment):
    """Downloads the speech models, the first time that a test needs them."""
    downloads.require("speech", parents_environment)


@pytest.fixture(scope="session")
def code(tmp_path_factory, parents_environment):
    """Builds Lambda's bundle, once for all processes, from wheels that are downloaded once."""
    if sys.platform != "linux":
        pytest.skip("the bundle runs only on Linux")
    downloads.require("wheels", parents_environment)
    folder = tmp_path_factory.getbasetemp()
    return Code((folder.parent if folder.name.startswith("popen-") else folder) / "bundle")


@pytest.fixture
def account(monkeypatch):
    from tests.support.aws.account import OWNER, Account  # moto is slow to import.

    with Account() as running:
        for name, value in running.environment_for(OWNER).items():
            monkeypatch.setenv(name, value)
        yield running
    assert running.denied == []


@pytest.fixture
def deployment(account):
    """Only its table and bucket."""
    from ringback_infra.discovery import find
    from ringback_infra.stack import Stack

    found = find(Settings(deployment="main"))
    Stack(found.aws, found.names, tell=print).apply(CodeKey="")
    return found


@pytest.fixture
def deployed(environment, twilio, model, orchard, stand_in, code, account):
    """The real `deploy` and `worker`, once the test starts them."""
    from tests.support.aws.deployed import Deployed

    running = Deployed(environment, twilio, model, orchard, account, code)
    running.forks = running.functions.forks = True
    yield running
    running.close()


@pytest.fixture(params=["live", "deployed"])
def either_host(request, stand_in):
    return request.getfixturevalue(request.param)


@pytest.fixture
def terminal(environment):
    return Terminal(environment)


@pytest.fixture
def agent_named(live):
    with ExitStack() as stack:
        yield lambda name: dialect_of(name, live, stack)


@pytest.fixture(params=AGENTS)
def agent(request, agent_named):
    """Runs the test with each agent."""
    return agent_named(request.param)


@pytest.fixture
def work():
    """Plays a world's worker, with the real errands."""

    def do_jobs(world):
        for queued in list(world.context.read().scan(Job, "queued")):
            job = world.context.transact(lambda tx, key=queued.key: claim_job(tx, key, None))
            carry_out(world.installation, job)
        world.sleep(1)

    return do_jobs


@pytest.fixture
def in_process(monkeypatch, environment, capsys):
    """Runs a command in this process, which is quick enough to walk them all."""
    from ringback_local.commands.program import main

    def run(*arguments, folder, as_service=False):
        status, mark = 0, {"STARTED_BY_RINGBACK": "1"} if as_service else {}
        with monkeypatch.context() as changed:
            for name, value in (environment | mark).items():
                changed.setenv(name, value)
            changed.setattr("sys.argv", ["ringback", *map(str, arguments)])
            changed.chdir(folder)
            changed.setattr(gc, "freeze", lambda: None)  # It would keep each open world for good.
            try:
                main()
            except SystemExit as ending:
                status = ending.code
        return CompletedProcess(arguments, status, *capsys.readouterr())

    return run

"""Adding, making and cloning projects from afar, with real git and a git host on loopback."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from ringback_local.demo.fakes.loopback import LoopbackServer
from ringback_local.machine.claude_desk import is_trusted
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, Verb, start_job
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.machines import Machine, announce, sign_off
from tests.support.company import Authority, GitHost
from tests.support.sshd import SSHD, serving_remote_of
from tests.support.telegram_api import TelegramApi

GITHUB = "https://github.com/me/"


@pytest.fixture
def world(relay):
    return relay


@pytest.fixture
def top(world, tmp_path):
    (folder := tmp_path.resolve() / "code").mkdir()
    world.home.set("projects_folder", str(folder))
    return folder


@pytest.fixture
def chat(world, pair):
    return pair(world)


@pytest.fixture
def ask(world, chat, work):
    def send(text, answer):
        chat.say(text)
        work(world)
        return chat.wait_for(answer)

    return send


@pytest.fixture
def https(orchard, tmp_path):
    """Gives a server TLS that the owner's git trusts, and returns its address."""
    authority = Authority(tmp_path / "authority")
    orchard.git("config", "--global", "http.sslCAInfo", str(authority.folder / "ca.pem"))
    return lambda server: f"https://localhost:{authority.secure(server).server_port}"


@pytest.fixture
def on_github(orchard):
    """Has the owner's git find GitHub's `me/` in the test's own folder."""
    orchard.git("config", "--global", f"url.{orchard.path.parent}/.insteadOf", GITHUB)


def added(world):
    projects = world.home.settings().projects
    return {name: each for name, each in projects.items() if name != "orchard"}


def names_in(folder):
    return sorted(each.name for each in folder.iterdir())


def push(orchard, files):
    for name, text in files.items():
        (orchard.path / name).parent.mkdir(exist_ok=True)
        (orchard.path / name).write_text(text)
    orchard.git("add", "--force", ".")
    orchard.git("commit", "--message=More")
    orchard.git("push")


def test_the_terminal_names_the_folder_and_nothing_else_can(world, ask, in_process, tmp_path):
    ask("projects new vineyard", "No folder of projects is set.*ringback project.folder")
    ask(f"/set projects_folder {tmp_path}", "only by the owner, at their terminal")
    (top := tmp_path / "code").mkdir()
    for refused in (
        in_process("project.folder", "code", folder=tmp_path, as_service=True),
        in_process("project.folder", world.installation.environment["HOME"], folder=tmp_path),
        in_process("project.folder", "missing", folder=tmp_path),
    ):
        assert refused.returncode == 1
    assert world.home.settings().projects_folder is None
    assert in_process("project.folder", "code", folder=tmp_path).returncode == 0
    assert world.home.settings().projects_folder == top.resolve()
    ask("projects", "The projects are: orchard. To add one")


def test_a_folder_is_added_with_its_check_and_no_trust_and_then_takes_work(world, chat, ask, top):
    (folder := top / "Vine Yard").mkdir()
    (folder / "go.mod").touch()
    reply = ask("project add vineyard", "added the project Vine Yard.*check each task .* go test")
    assert added(world) == {"Vine Yard": Project(path=folder, check="go test -v ./...")}
    chat.tap(reply, "Work in it")
    chat.say("prune the vines")
    world.sleep(10)
    assert world.task().project == "Vine Yard"
    ask("/projects add Vine Yard", "already the project Vine Yard")


def test_a_name_that_is_only_nearly_right_is_asked_about(world, chat, ask, top, work):
    for name in ("billing-v1", "c++ notes", ".cache"):
        (top / name).mkdir()
    ask("projects add", r"Say which to add: billing-v1, c\+\+ notes\.$")
    question = ask("projects add billing-v2", r"Say which to add: billing-v1\.$")
    assert added(world) == {}
    chat.tap(question, "Add billing-v1")
    work(world)
    ask("/projects add c++ notes", "added the project c- notes. It has no check")
    assert list(added(world)) == ["billing-v1", "c- notes"]


def test_a_new_project_is_made_on_a_call(world, top, work):
    call = world.call_with_pin()
    _, heard = world.have_model_use(call, "add_project", how="new", name="vineyard")
    assert "I'm adding the new, empty project vineyard." in heard
    work(world)
    call.hear("I've added the project vineyard")
    assert added(world) == {"vineyard": Project(path=top / "vineyard")}
    assert names_in(top) == ["vineyard"]
    assert names_in(top / "vineyard") == [".git"]


def test_nothing_outside_the_folder_can_be_named(world, ask, top, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (top / "link").symlink_to(outside)
    (top / "dangling").symlink_to(tmp_path / "unmade")
    for name in ("../outside", str(outside), ".", "~", "link/."):
        for way in ("add", "new"):
            ask(f"/projects {way} {name}/", "directly in your folder of projects")
    ask("projects add link", "no one folder called link.*no folder left")
    ask("projects new dangling", "already has dangling")
    assert added(world) == {}
    assert not (tmp_path / "unmade").exists()


@pytest.mark.parametrize("how", ["name", "address", "folder"])
def test_a_machine_checks_a_job_that_was_put_in_the_store(world, top, orchard, work, how):
    arguments = {
        "name": {"how": "new", "name": "../planted"},
        "address": {"how": "clone", "name": "planted", "url": str(orchard.remote)},
        "folder": {"how": "new", "name": "planted"},
    }[how]
    if how == "folder":
        world.home.set("projects_folder", world.installation.environment["HOME"])
    fields = {"subject": "it", "arguments": json.dumps(arguments), "seconds": 9}
    owner = Caller(Trust.PIN)
    world.context.transact(lambda tx: start_job(tx, owner, "job", Verb.ADD_PROJECT, **fields))
    work(world)
    assert added(world) == {}
    assert list(top.parent.rglob("planted")) == []


def test_a_new_folder_inherits_nothing_and_holds_nothing_of_ringbacks(world, ask, top):
    world.home.set_project("gone", Project(path=top / "gone", trusted=True))
    ask("projects new gone", "already the project gone")
    ask("projects new Orchard", "already a project orchard, in another folder")
    assert names_in(top) == []
    (top / "kept").mkdir()
    world.installation.copies = top / "kept" / "copies"
    ask("projects add kept", "Ringback's files, so I did not add it")
    assert list(added(world)) == ["gone"]


def test_on_aws_it_goes_to_the_one_machine_that_is_meant(world):
    settings = world.context.settings.model_copy(update={"deployment": "home"})
    transact = replace(world.context, settings=settings).transact

    def join(name, **offer):
        transact(lambda tx: announce(tx, name, Machine(installation=name, projects=[], **offer)))

    def add(**where):
        arguments = {"how": "new", "name": "vineyard", **where}
        transact(lambda tx: perform(tx, Caller(Trust.PIN), "add_project", arguments))

    join("pi")
    with pytest.raises(RingbackError, match="no folder of projects"):
        add()
    for name in ("desk", "work-laptop"):
        join(name, has_projects_folder=True)
    transact(lambda tx: sign_off(tx, "desk", "desk"))
    for machine, why in ((None, "on desk or on work-laptop"), ("pi", "which"), ("desk", "offline")):
        with pytest.raises(RingbackError, match=why):
            add(machine=machine)
    add(machine="Work laptop")
    assert [job.machine for job in world.context.read().scan(Job, "queued")] == ["work-laptop"]


def test_a_group_can_neither_list_nor_add(world, chat, top):
    chat.add_group()
    for typed in ("projects", "projects new vineyard", "/clone me/orchard"):
        chat.say(typed, group=chat.group)
        chat.wait_for("cannot be done from a group")
    assert world.stored("job") == []


def test_work_that_sounds_like_it_goes_to_the_agent(world, chat, top):
    sentences = ["clone src/utils", "project add a settings page", "projects need a README"]
    for typed in sentences:
        chat.say(typed)
        world.sleep(10)
    task = world.task()
    assert [task.description, *(each.text for each in task.followups)] == sentences


def test_it_clones_over_https_and_by_githubs_name(world, ask, top, orchard, https, on_github):
    url = f"{https(host := GitHost(orchard.path.parent))}/orchard-remote.git"
    with host:
        ask(f"clone {url} as pears", "added the project pears.*unittest")
    assert "crates_needed" in (top / "pears" / "harvest.py").read_text()
    assert orchard.git("-C", str(top / "pears"), "status", "-sb") == "## main...origin/main"
    assert orchard.git("-C", str(top / "pears"), "remote", "get-url", "origin") == url
    ask("/clone me/orchard-remote", "added the project orchard-remote")
    assert names_in(top) == ["orchard-remote", "pears"]


def test_a_failed_clone_leaves_nothing(world, ask, top, on_github):
    (top / ".ringback-unfinished" / "project").mkdir(parents=True)
    ask("/clone me/missing", "git clone failed")
    assert names_in(top) == []
    assert added(world) == {}


def test_only_safe_addresses_are_cloned(world, chat, top, orchard, tmp_path):
    remote = orchard.remote
    for address in (
        *(str(remote), f"file://{remote}", f"../{remote.name}", f"me/../{remote.name}", ""),
        *(f"ext::touch {tmp_path}/ran", f"--upload-pack=touch {tmp_path}/ran"),
        *("http://127.0.0.1/a.git", "git://127.0.0.1/a.git", "ssh://-oProxyCommand=x/a.git"),
    ):
        chat.say(f"/clone {address}")
        chat.wait_for("only an https or ssh address")
    chat.say("/clone https://me:plums-are-ripe@localhost/a.git")
    chat.wait_for("Leave the name and token out")
    assert world.stored("job") == []
    assert "plums-are-ripe" not in str(world.stored())


def test_a_clone_runs_nothing_that_the_repository_chooses(ask, top, orchard, on_github, tmp_path):
    push(orchard, {".gitattributes": "*.py filter=lfs\n", ".gitmodules": "", "hooks/x": ""})
    hook = orchard.path / "hooks" / "post-checkout"
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    hook.chmod(0o755)
    push(orchard, {})
    orchard.git("config", "--global", "core.hooksPath", "hooks")
    orchard.git("config", "--global", "filter.lfs.smudge", f"touch {tmp_path}/ran; cat")
    ask("/clone me/orchard-remote", r"not fetch \d Git LFS files, .*folder: git lfs pull\.")
    assert (top / "orchard-remote" / "harvest.py").exists()
    assert not (tmp_path / "ran").exists()


def test_a_clone_names_what_it_lacks_and_nothing_else(ask, top, orchard, on_github):
    push(orchard, {".gitattributes": "*.psd filter=lfs\n", ".gitmodules": ""})
    assert "did not fetch" not in ask("/clone me/orchard-remote as whole", "added").text
    push(orchard, {"logo.psd": "a pointer"})
    commit = orchard.git("rev-parse", "HEAD")
    orchard.git("update-index", "--add", "--cacheinfo", f"160000,{commit},vendor")
    orchard.git("commit", "--message=Vendor")
    orchard.git("push")
    ask(
        "/clone me/orchard-remote as partial",
        "not fetch 1 submodule and 1 Git LFS file, .*--init --recursive && git lfs pull",
    )


def publish(orchard, name, files, submodules=()):
    """Makes GitHub's `me/NAME`, with submodules as (path, url, commit), and returns its commit."""
    (folder := orchard.path.parent / name).mkdir()
    declared = (f'[submodule "{p}"]\npath = {p}\nurl = {url}\n' for p, url, _ in submodules)
    for path, text in (files | {".gitmodules": "".join(declared)}).items():
        (folder / path).write_text(text)
    git = partial(orchard.git, "-C", str(folder))
    git("init")
    git("config", "user.name", "Ann")
    git("config", "user.email", "ann@orchard.test")
    git("add", ".")
    for path, _, commit in submodules:
        git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    git("commit", "--message=Begin")
    return git("rev-parse", "HEAD")


def test_submodules_of_the_same_owner_are_fetched_and_run_nothing(
    ask, top, orchard, on_github, tmp_path
):
    seed = publish(orchard, "seed", {"seed.txt": "pip", ".gitattributes": "*.txt filter=mine\n"})
    core = publish(orchard, "core", {"core.txt": "then"}, [("seed", "../seed", seed)])
    (orchard.path.parent / "core" / "core.txt").write_text("now")
    orchard.git("-C", str(orchard.path.parent / "core"), "commit", "--message=On", "core.txt")
    publish(orchard, "apple", {}, [("lib/core", "git@github.com:me/core", core)])
    orchard.git("config", "--global", "filter.mine.smudge", f"touch {tmp_path}/ran; cat")
    assert "fetch" not in ask("/clone me/apple", "added").text
    assert (top / "apple/lib/core/core.txt").read_text() == "then"
    assert (top / "apple/lib/core/seed/seed.txt").read_text() == "pip"
    assert not (tmp_path / "ran").exists()
    git = partial(orchard.git, "-C", str(top / "apple"))
    assert git("status", "--porcelain") == ""
    assert git("submodule", "status", "--recursive").split()[::3] == [core, seed]


def test_no_other_submodule_is_fetched(ask, top, orchard, on_github, tmp_path):
    seed = publish(orchard, "seed", {"seed.txt": "pip"})
    folder = orchard.path.parent
    others = ("https://github.com/you/", "https://git.test/me/")
    for address in others:
        orchard.git("config", "--global", "--add", f"url.{folder}/.insteadOf", address)
    urls = [f"{each}seed" for each in (*others, "../../you/", f"{folder}/", f"file://{folder}/")]
    urls += [f"ext::touch {tmp_path}/ran", "./seed", "../gone"]
    submodules = [(f"part{number}", url, seed) for number, url in enumerate(urls)]
    publish(orchard, "apple", {}, [*submodules, ("lost", "../seed", "1" * 40)])
    ask("/clone me/apple", r"did not fetch 7 submodules, .* could not fetch 2 submodules\.")
    assert list(top.glob("apple/[pl]*/*")) == []
    assert not (tmp_path / "ran").exists()


def test_doctor_checks_the_folder(world, top, terminal):
    assert terminal.checks()["projects_folder"][0] == "ok"
    top.rmdir()
    status, detail = terminal.checks()["projects_folder"]
    assert (status, detail) == ("fail", f"{top} is not a folder; run: ringback project.folder PATH")


def test_a_clone_is_not_trusted_for_being_in_a_trusted_folder(world, ask, top, on_github):
    environment = world.installation.environment
    trust = {"projects": {str(top): {"hasTrustDialogAccepted": True}}}
    Path(environment["HOME"], ".claude.json").write_text(json.dumps(trust))
    ask("/clone me/orchard-remote as theirs", "added the project theirs")
    ask("projects new ours", "added the project ours")
    assert not is_trusted(environment, top / "theirs")
    assert is_trusted(environment, top / "ours")


class Asking(LoopbackServer):
    """Asks for a password, and keeps every header that it is sent."""

    heard = ""

    def answer(self, exchange):
        self.heard += str(exchange.headers)
        exchange.reply(401, b"", {"WWW-Authenticate": 'Basic realm="plums"'})


def test_a_host_gets_only_the_credentials_that_are_kept_for_it(world, ask, top, orchard, https):
    orchard.git("config", "--global", "http.extraHeader", "X-Key: for-every-host")
    orchard.git("config", "--global", "credential.helper", "!printf 'username=a\\npassword=b\\n' #")
    url = https(host := Asking())
    with host:
        ask(f"clone {url}/a.git", "git clone failed")
        assert "User-Agent: git" in host.heard
        assert "for-every-host" not in host.heard
        assert "Authorization" not in host.heard
        kept = Path(world.installation.environment["HOME"], ".git-credentials")
        kept.write_text(url.replace("//", "//me:plums@") + "\n")
        orchard.git("config", "--global", "credential.helper", "store")
        ask(f"clone {url}/a.git", "git clone failed")
    assert "Authorization: Basic" in host.heard


@pytest.mark.slow
@pytest.mark.skipif(not SSHD.exists(), reason="install openssh-server")
def test_it_clones_over_ssh_with_the_owners_agent_and_forwards_it_nowhere(
    world, ask, top, orchard, tmp_path
):
    with serving_remote_of(orchard) as agent:
        world.installation.environment = world.installation.environment | agent
        folder = Path(agent["SSH_AUTH_SOCK"]).parent
        with (folder / "client").open("a") as settings:
            settings.write("ForwardAgent yes\n")
        spy = f'#!/bin/sh\necho "[$SSH_AUTH_SOCK]" >{tmp_path}/seen\nexec git upload-pack "$@"\n'
        (folder / "git-upload-pack").write_text(spy)
        (folder / "git-upload-pack").chmod(0o700)
        ask(f"clone {orchard.git('remote', 'get-url', 'origin')}", "added the project")
    assert (tmp_path / "seen").read_text() == "[]\n"


def test_a_new_project_takes_work_at_once_on_each_host(either_host, stand_in, tmp_path):
    live = either_host
    (tmp_path / "projects").mkdir()
    live.use_fake_claude()
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start(projects_folder=tmp_path / "projects")
    live.await_listener(chat)
    chat.pair().say("projects new vineyard")
    chat.tap(chat.wait_for("added the project vineyard"), "Work in it")
    chat.wait_for("New tasks here go to vineyard")
    chat.say("count the vines")
    chat.wait_for("Task 1 in vineyard is done")

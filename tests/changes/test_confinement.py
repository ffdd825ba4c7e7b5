"""What a copy is made without, what a group's task lacks, and which changes need a yes."""

import socket

import pytest

from ringback_local.changes.task_changes import TaskChanges
from ringback_local.commands.check_trial import check_checks
from ringback_local.machine.lent_files import LentFiles
from ringback_local.worker.sandboxed_command import trial_of
from ringback_runtime.access.origin import API, Origin, Place
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.settings.private_files import replace_file

pytestmark = pytest.mark.slow

VALUE = "Zq81mVx0Lp3aTt7c"
HEX = "5f1d0c9a7be34a6d8e02c4b7f9a1d3e6"
BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7pLum5"
KEY = f"-----BEGIN PRIVATE KEY-----\n{BODY}\n-----END PRIVATE KEY-----\n"
CREDENTIALS = {
    "prod.env": f"TOKEN={VALUE}",
    ".env-prod": f"TOKEN={VALUE}",
    ".dev.vars": f"TOKEN={VALUE}",
    ".npmrc": f"//registry.example.test/:_authToken={VALUE}",
    ".pypirc": f"[pypi]\npassword = {VALUE}",
    ".pgpass": f"localhost:5432:orchard:app:{VALUE}",
    "secrets.yml": f"production:\n  secret_key_base: {VALUE}",
    ".streamlit/Secrets.toml": f'password = "{VALUE}"',
    "config/master.key": HEX,
    "config/database.yml": f"production:\n  password: {VALUE}",
    "server.pem": KEY,
    "credentials.json": f'{{"installed":{{"client_secret":"{VALUE}"}}}}',
    "service-account.json": f'{{"private_key": {KEY!r}}}'.replace("'", '"'),
    "orchard-1a2b3c4d5e6f.json": f'{{"private_key": {KEY!r}}}'.replace("'", '"'),
    "terraform.tfstate": f'{{"password": "{VALUE}"}}',
    "terraform.tfvars": f'db_password = "{VALUE}"',
    "secrets/db_password": VALUE,
    ".claude/settings.local.json": f'{{"env": {{"API_KEY": "{VALUE}"}}}}',
}
HARMLESS = {
    "cacert.pem": "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n",
    "slides.key": "PK\x03\x04",
    "web/.npmrc": "engine-strict=true\n//registry.example.test/:_authToken=${NPM_TOKEN}",
    "web/.claude/settings.local.json": '{"permissions": {"allow": ["Bash(gh auth:*)"]}}',
    "config.yml": "max_tokens: 4096\nsort_key: name\npassword: ${PASSWORD}",
    "secrets.example.yml": "password: fill-this-in",
    "src/secrets/store.py": "token = load()",
    "node_modules/tls/server.pem": KEY,
    "env/pyvenv.cfg": "",
    "env/lib/credentials.json": "{}",
}


def caller_in(place):
    return Caller(Trust.SCOPED, origin=Origin(place=place, sender="7", at=0))


GROUP = caller_in(Place(bot="telegram", chat="-100", is_group=True))
SCRIPT = caller_in(Place(bot=API, chat="api"))


def put(bench, files):
    for name, text in files.items():
        replace_file(bench.path / name, text)


def found_among(bench, names, **options):
    bench.task(f"for f in {' '.join(names)}; do test ! -e $f || echo $f; done", **options)
    return bench.output.split()


@pytest.mark.parametrize("kind", ["ignored", "untracked", "no repository"])
def test_credential_files_are_withheld_and_their_lookalikes_are_not(bench, kind):
    put(bench, {"deploy/tracked.key": KEY})
    bench.owner("git add deploy; git commit -qm Key")
    put(bench, CREDENTIALS | HARMLESS)
    bench.owner({"ignored": "echo '*' >> .gitignore", "no repository": "rm -rf .git"}.get(kind, ""))
    tracked = [] if kind == "no repository" else ["deploy/tracked.key"]
    assert found_among(bench, [*CREDENTIALS, *HARMLESS, *tracked]) == [*HARMLESS, *tracked]


def test_a_key_is_withheld_from_a_big_ignored_folder(bench):
    put(bench, {".gitignore": "data\n", "data/tls/server.key": KEY})
    bench.owner("cd data; seq 400 | xargs touch")
    assert found_among(bench, ["data/tls/server.key", "data/400"]) == ["data/400"]


def test_work_in_progress_that_looks_like_a_credential_stays_in_the_copy(bench):
    put(bench, {"tests/fixtures/new.key": KEY})
    bench.task("mkdir k8s; echo 'kind: Secret' > k8s/secrets.yaml")
    names = ["k8s/secrets.yaml", "tests/fixtures/new.key"]
    assert found_among(bench, names, resuming=1) == names


def test_a_tasks_stand_in_for_a_withheld_file_stays_in_its_copy(bench):
    put(bench, {"master.key": HEX})
    said = bench.task("echo dummy > master.key; echo more >> harvest.py")
    assert "stay in its copy: master.key" in said
    assert (bench.standing(), bench.read("master.key")) == ("applied", HEX)


@pytest.mark.parametrize("name", CREDENTIALS)
def test_the_secrets_of_a_lent_file_are_known_whatever_its_form(tmp_path, name):
    replace_file(tmp_path / name, CREDENTIALS[name])
    (tmp_path / "snapshots").mkdir()
    (lent := LentFiles(tmp_path)).add(tmp_path / name)
    [secret] = (each for each in (VALUE, HEX, BODY) if each in CREDENTIALS[name])
    assert secret in lent.values()


@pytest.mark.sandbox
def test_a_check_that_needs_a_withheld_file_is_told_how_to_get_it(bench):
    put(bench, {".gitignore": "*.key\n*.env\n", "config/master.key": HEX})
    put(bench, {f"{number}.env": "A=1" for number in range(5)})
    bench.set_project(check="cat config/master.key")
    bench.task("echo more >> harvest.py")
    assert "It ran without config/master.key, " in bench.do("check").words
    assert "readable config/master.key" in check_checks(bench.world.installation)[1]
    bench.set_project(check="cat config/master.key", readable=("config/master.key",))
    assert check_checks(bench.world.installation)[0] == "ok"


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("caller", "is_shared", "has_them"),
    [(GROUP, False, False), (GROUP, True, True), (SCRIPT, False, True)],
    ids=["group", "shared", "api"],
)
def test_a_group_gets_the_owners_files_and_ports_only_if_they_are_shared(
    bench, tmp_path, caller, is_shared, has_them
):
    put(bench, {".env": "from-env\n"})
    replace_file(outside := tmp_path / "data/set", "from-outside\n")
    with socket.create_server(("127.0.0.1", 0)) as database:
        port = database.getsockname()[1]
        check = f"cat .env {outside}; : > /dev/tcp/127.0.0.1/{port} && echo from-port"
        bench.set_project(
            check=check,
            readable=(".env", str(outside)),
            ports=(port,),
            shared_with_groups=is_shared,
        )
        bench.caller = caller
        bench.task("echo more >> harvest.py")
        with trial_of(TaskChanges(bench.world.installation, bench.world.task())) as trial:
            seen = trial.run(check).account
            assert "is-whole" in trial.run("git fsck && echo is-$(echo whole)").account
        said = bench.do("check").words
    assert seen.count("from-") == (3 if has_them else 0)
    assert ("shared_with_groups" in said) is not has_them


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("caller", "is_seen"), [(GROUP, False), (SCRIPT, True)], ids=["group", "api"]
)
def test_a_groups_caches_do_not_start_with_the_owners_downloads(bench, caller, is_seen):
    replace_file(bench.world.installation.owners_home / ".m2/repository/private.jar", "")
    bench.caller = caller
    bench.task("echo more >> harvest.py")
    with trial_of(TaskChanges(bench.world.installation, bench.world.task())) as trial:
        assert ("private.jar" in trial.run("ls ~/.m2/repository").account) is is_seen


MONOREPO = """
mkdir -p part other/node_modules other/build; touch part/file other/tracked
printf 'node_modules\\nbuild\\n' >> .gitignore; git add .; git commit -qm Parts
touch part/new other/new other/build/out other/node_modules/plum; git init -q side; touch side/file
echo stashed >> harvest.py; git stash -q
"""


def test_a_group_lacks_the_owners_stash_and_untracked_work_beside_its_project(bench):
    bench.owner(MONOREPO)
    bench.set_project(path=bench.path / "part")
    needed = ["new", "../other/tracked", "../other/node_modules/plum"]
    private = ["../other/new", "../other/build", "../side", "CLAUDE.local.md", "AGENTS.override.md"]
    for name in private[-2:]:
        (bench.path / "part" / name).touch()
    assert found_among(bench, needed + private) == needed + private
    bench.caller = GROUP
    assert found_among(bench, needed + private) == needed
    said = bench.task("git stash list; git for-each-ref refs/stash")
    assert (bench.output, "stash" in said) == ("", False)


def test_a_groups_changes_beside_its_project_and_to_agents_instructions_need_a_yes(bench):
    bench.owner(MONOREPO)
    bench.set_project(path=bench.path / "part")
    script = "date +%N | tee file AGENTS.md ../other/tracked > ../other/made-$$"
    for bench.caller in (None, SCRIPT):
        bench.task(script)
    assert bench.asked == []
    bench.caller = GROUP
    bench.task("echo b | tee file AGENTS.md ../other/tracked > ../other/made")
    assert sorted(bench.asked[0].split()) == ["../other/made", "../other/tracked", "AGENTS.md"]
    assert found_among(bench, ["../other/made"], resuming=3) == ["../other/made"]


def test_nothing_of_a_groups_is_signed_with_the_owners_key(bench):
    bench.owner(
        "ssh-keygen -q -t ed25519 -N '' -f ../key; git config gpg.format ssh\n"
        'git config user.signingkey "$PWD/../key"; git config commit.gpgsign true'
    )
    bench.caller = GROUP
    bench.task(
        "git commit -q --allow-empty -m Plain; git commit -qS --allow-empty -m Signed 2>&1 || true;"
        " git log -2 --format=raw"
    )
    assert ("Plain" in bench.output, "gpgsig" in bench.output) == (True, False)
    bench.task("touch new.txt")
    assert bench.do("keep", 2).words.endswith("It is not signed, as a group had a say in it.")
    assert "gpgsig" not in bench.git("log", "--format=raw")


HOOKS = {
    ".husky/pre-commit": (
        '. "$(dirname -- "$0")/../scripts/common.sh"\nnode --no-warnings scripts/lint.js\n'
        "./scripts/format\nruff check harvest.py && git add package.json\n# sh scripts/old.sh\n"
        "python -m pytest tests/test_all.py"
    ),
    "scripts/common.sh": "bash scripts/inner.sh",
    ".envrc": "source_env scripts/env.sh\nwatch_file package.json",
    ".claude/settings.json": (
        '{"permissions": {"allow": ["Bash(python harvest.py)"]},'
        ' "hooks": [{"command": "python3 \\"$CLAUDE_PROJECT_DIR\\"/scripts/stop.py"}]}'
    ),
    ".mcp.json": '{"command": "node",\n"args": ["scripts/server.js"]}',
}


def test_what_the_owners_tools_run_by_themselves_needs_a_yes_and_source_does_not(bench):
    run = [
        *("scripts/common.sh", "scripts/inner.sh", "scripts/lint.js", "scripts/format"),
        *("scripts/env.sh", "scripts/stop.py", "scripts/server.js"),
        *(".agents/skills/a/SKILL.md", "mise.local.toml", ".mise/tasks/a", ".config/mise/a.toml"),
        *(".zed/tasks.json", ".nvim.lua", ".dir-locals.el", ".devcontainer/devcontainer.json"),
        *(".cargo/config.toml", "orchard.code-workspace"),
        *(".claude/logs/run.sh", ".claude/logs/.claude/settings.json", ".claude/rules/a.log"),
    ]
    ordinary = ["harvest.py", "package.json", "scripts/old.sh", "tests/test_all.py", "CLAUDE.md"]
    ordinary += [".claude/stop.log", ".claude/logs/tools.json"]
    put(bench, HOOKS)
    bench.task(
        f"for f in {' '.join(run + ordinary)}; do mkdir -p $(dirname $f); echo : >> $f; done\n"
        "chmod +x scripts/format"
    )
    assert sorted("".join(bench.asked).split()) == sorted(run)


def test_adding_a_group_says_if_it_can_read_beyond_its_project(terminal, orchard):
    replace_file(orchard.path / "part/file", "")
    orchard.git("add", "part")
    terminal.output("project.add", orchard.path / "part", "--check", "")
    terminal.environment["RINGBACK_TELEGRAM_TOKEN"] = "123456:" + "a" * 35
    said = terminal.output("access.add-group", "-100", "--project", "part")
    assert f"all that git tracks in {orchard.path}," in " ".join(said.split())

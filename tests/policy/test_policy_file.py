"""The owner's policy file. Every command here is rated, never run."""

import os
import re
import shutil
from pathlib import Path

import pytest

from ringback_local.commands.doctor.features import check_policy
from tests.support.policy import Policy, rule
from tests.support.sites import site_around

SAVED = """\
# Mine
[[rule]]
level = "deny"
projects = ["orchard"]
command = "terraform destroy"
reason = "the café runs on it"
matches = ["cd infra && terraform destroy"]
not_matches = ["terraform plan"]
"""


@pytest.fixture
def policy(environment, orchard):
    return Policy(environment, orchard)


def save(policy, content):
    policy.file.write_bytes(content.encode() if isinstance(content, str) else content)
    policy.file.chmod(0o600)


def refusal(policy):
    """The cause that is given. Not even what is usually free may go ahead."""
    ratings = {policy.rating("ls", sandboxed=True), policy.rating("harvest.py", "read")}
    [rating] = ratings
    assert (rating.level, rating.rule) == ("deny", "policy-file")
    assert str(policy.file) in rating.reason
    return rating.reason


@pytest.mark.parametrize(
    "saved",
    [
        SAVED.encode(),
        SAVED.encode("utf-8-sig"),
        SAVED.replace("\n", "\r\n").encode("utf-8-sig"),
        SAVED.replace("\n", "\r\n").encode("utf-16"),
        SAVED.replace('"deny"', '" Deny "').replace('["orchard"]', '"orchard"').encode(),
        SAVED.replace('"the café runs on it"', '"""\nthe café\n  runs on it.\n"""').encode(),
    ],
    ids=["plain", "bom", "crlf", "utf-16", "loosely typed", "long reason"],
)
def test_a_file_from_any_common_editor_gives_the_same_rule(policy, saved):
    save(policy, saved)
    assert policy.rating("terraform destroy", sandboxed=True).model_dump() == {
        "level": "deny",
        "rule": "owner-1",
        "reason": "the café runs on it",
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"deny"', "deny", "line 3: level is not valid TOML"),
        ('"deny"', "\u201cdeny\u201d", "line 3: level is not valid TOML; write .* plain quotes"),
        ('"deny"', '"forbid"', "rule 1: level: .*'allow', 'ask', 'confirm' or 'deny'"),
        ('level = "deny"', "", "rule 1: level is missing"),
        ("[[rule]]", "[rule]", "in double brackets"),
        ("[[rule]]", "[[rules]]", "rules is not in a rule"),
        ("[[rule]]", "", "level is not in a rule"),
        ("# Mine", 'default = "allow"', "default is not in a rule"),
        ("projects", "project", "project is not one of a rule's keys"),
        ("not_matches", "not-matches", "not-matches is not one of a rule's keys"),
        ('["orchard"]', '["orchid"]', "there is no project orchid"),
        ('["orchard"]', "[]", "projects is empty"),
        ('["orchard"]', '""', "projects is empty"),
        ("the café runs on it", " ", "reason is empty"),
        ('["terraform plan"]', "[]", "not_matches is empty"),
        ('["terraform plan"]', '"terraform plan"', "not_matches must be a list"),
        ("terraform plan", "terraform destroy -x", "it matches 'terraform destroy -x'"),
        ("&& terraform destroy", "&& tofu destroy", "it does not match 'cd infra && tofu destroy'"),
        ('"deny"', '"allow"', "it does not match 'cd infra && terraform destroy'"),
        ('command = "terraform destroy"', "", "give one of command, path and tool"),
        ("reason =", 'path = "x"\nreason =', "give one of command, path and tool"),
        ("reason =", 'access = "read"\nreason =', "access goes only with path"),
        ("terraform destroy", "terraform \u2014destroy", r"command holds U\+2014 \(em dash\)"),
        ("terraform destroy", "terraform \u2018destroy\u2019", "left single quotation mark"),
        ("terraform destroy", "terraform\u00a0destroy", "no-break space"),
        ("terraform destroy", "terraform \u2026", "horizontal ellipsis"),
        ("terraform destroy", "terraform 'destroy", "quote that is not closed"),
        ("terraform destroy", "yes | terraform destroy", "give the words of one command"),
        ("terraform destroy", "terraform ... destroy", "only at its end"),
        ('command = "terraform destroy"', 'command = "..."', "must start with a program"),
        ('command = "terraform destroy"', 'path = "../x"', "path must start in the project"),
        ('command = "terraform destroy"', 'path = "$HOME/x"', "path must start in the project"),
        ('command = "terraform destroy"', 'path = "~ann/x"', "path must start in the project"),
    ],
)
def test_an_invalid_file_is_refused_with_the_cause(policy, old, new, cause):
    save(policy, SAVED.replace(old, new))
    assert re.search(cause, refusal(policy))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.write_bytes(SAVED.encode("cp1252")), "save it again as UTF-8"),
        (lambda file: file.write_text("#" * 2**20 + "\n"), "over 1 MB"),
        (lambda file: file.chmod(0o620), "toml can be written by others; run: chmod go-w"),
        (lambda file: file.chmod(0o602), "toml can be written by others; run: chmod go-w"),
        (lambda file: file.parent.chmod(0o770), "ringback-config, which can be written by others"),
        (lambda file: file.parents[1].chmod(0o707), "home, which can be written by others"),
        (lambda file: (file.unlink(), file.symlink_to("gone")), "a link that leads nowhere"),
        (lambda file: (file.unlink(), file.symlink_to(file)), "a link that leads nowhere"),
        (lambda file: (file.unlink(), file.mkdir()), "not an ordinary file"),
        (lambda file: (file.unlink(), os.mkfifo(file)), "not an ordinary file"),
    ],
)
def test_a_file_that_cannot_be_relied_on_is_refused_with_the_cause(policy, spoil, cause):
    save(policy, SAVED)
    assert policy.level("ls", sandboxed=True) == "allow"
    spoil(policy.file)
    assert cause in refusal(policy)


def test_a_file_that_is_not_the_owners_to_read_is_refused(policy):
    save(policy, SAVED)
    # Root can read any file, and nobody else can give one away.
    if os.geteuid() == 0:
        os.chown(policy.file, 4321, -1)
        assert "belongs to another user" in refusal(policy)
    else:
        policy.file.chmod(0)
        assert "cannot be read: Permission denied" in refusal(policy)


def test_a_refusal_outlasts_trust_and_a_restart_and_ends_with_the_repair(
    policy, environment, caplog
):
    save(policy, SAVED + "oops")
    restarted = Policy(environment, policy.orchard)
    restarted.set_project(trusted=True, domains=["*"])
    kinds = ("command", "read", "write", "network", "tool", "question", "plan")
    levels = [restarted.level("example.org", kind) for kind in kinds]
    assert levels == ["deny", "deny", "deny", "deny", "deny", "ask", "ask"]
    assert f"the policy file is refused: {policy.file}, line 9" in caplog.text
    save(policy, SAVED)
    assert [restarted.level(each) for each in ("id", "terraform destroy")] == ["allow", "deny"]


def test_removing_a_project_does_not_quietly_drop_its_rules(policy):
    save(policy, SAVED)
    policy.installation.home.set_project("orchard", None)
    assert "there is no project orchard" in refusal(policy)


def test_a_rule_holds_in_the_projects_that_it_names_or_else_in_all(policy):
    policy.write(rule("deny", "make a", projects=["orchard"]), rule("deny", "make b"))
    assert [policy.level(each) for each in ("make a", "make b")] == ["deny", "deny"]
    elsewhere = [policy.level(each, project="unknown") for each in ("make a", "make b")]
    assert elsewhere == ["confirm", "deny"]


@pytest.mark.parametrize("order", [1, -1])
def test_the_strictest_rule_wins_wherever_it_stands(policy, order):
    rules = [rule("allow", "make ..."), rule("ask", "make a ..."), rule("deny", "make b")]
    policy.write(*rules[::order])
    assert [policy.level(each) for each in ("make a", "make a b")] == ["ask", "deny"]


def test_rules_that_tighten_hold_in_a_trusted_project(policy):
    policy.set_project(trusted=True)
    policy.write(rule("ask", "git push"), rule("confirm", "make b"), rule("ask", path="migrations"))
    commands = ("make a", "make b", "git push", "git push --force")
    assert [policy.level(each) for each in commands] == ["allow", "confirm", "ask", "confirm"]
    assert policy.level("migrations/1.sql", "write") == "ask"


@pytest.mark.parametrize("command", ["git push -f", "/usr/bin/git push", "git -C . push"])
def test_no_rule_lifts_a_push_that_would_run_a_hook(policy, command):
    policy.write(rule("ask", command))
    assert policy.level(command) == ("confirm" if "-C" in command else "ask")
    (policy.orchard.path / ".git/hooks/pre-push").touch()
    assert (policy.level(command), policy.rating(command).rule) == ("confirm", "git-hooks")


@pytest.mark.sandbox
def test_an_allow_is_only_for_the_owners_own_task_on_a_machine_with_a_sandbox(
    policy, environment, tmp_path
):
    note = Path(environment["HOME"], "notes/a.md")
    policy.write(rule("allow", "make a"), rule("allow", path="~/notes"), rule("deny", "make b"))
    unguarded = Policy(environment | {"PATH": str(tmp_path / "nothing")}, policy.orchard)

    def levels(policy, **more):
        requests = (("make a", "command"), (note, "write"), ("make b", "command"))
        return [policy.level(*each, **more) for each in requests]

    assert levels(policy) == ["allow", "allow", "deny"]
    assert levels(policy, is_owners=False) == ["confirm", "confirm", "deny"]
    assert levels(unguarded) == ["confirm", "confirm", "deny"]
    assert policy.level("make a", lacks_sandbox=True) == "confirm"


def link_into(folder, policy):
    save(policy, SAVED)
    folder.mkdir(0o700)
    target = Path(shutil.move(policy.file, folder))
    policy.file.symlink_to(os.path.relpath(target, policy.file.parent))
    return target


def test_a_linked_file_is_read_and_is_out_of_tasks_reach(policy, tmp_path):
    target = link_into(tmp_path / "dotfiles", policy)
    policy.set_project(trusted=True)
    assert policy.rating("terraform destroy").rule == "owner-1"
    requests = ((target, "read"), (target, "write"), (f"cp x {target}", "command"))
    assert {policy.rating(*each).rule for each in requests} == {"ringback"}
    with site_around(
        policy.installation, policy.orchard.path, readable=[str(target.parent)]
    ) as site:
        assert site.places.is_listed(target.parent / "other") == bool(site.sandbox)
        assert not site.places.is_listed(target)
    target.parent.chmod(0o777)
    assert "dotfiles, which can be written by others" in refusal(policy)
    target.parent.chmod(0o1777)
    assert policy.rating("terraform destroy").rule == "owner-1"


def test_a_link_into_a_project_is_refused(policy):
    link_into(policy.orchard.path / "dotfiles", policy)
    assert "keep the file outside every project" in refusal(policy)


def test_the_commands_and_doctor_show_the_rules_or_the_cause(policy, terminal):
    def check():
        return terminal.json("policy.check", "--command", "terraform destroy")

    assert terminal.json("policy.list") == []
    assert check_policy(policy.installation) == ("ok", "only the built-in rules apply")

    save(policy, SAVED)
    [listed] = terminal.json("policy.list")
    assert (listed["rule"], listed["command"]) == ("owner-1", "terraform destroy")
    assert re.search("owner-1 +deny +orchard +terraform destroy", terminal.output("policy.list"))
    assert check() == {"level": "deny", "rule": "owner-1", "reason": "the café runs on it"}
    assert check_policy(policy.installation) == ("ok", f"1 rule in {policy.file}")

    policy.file.chmod(0o666)
    status, detail = check_policy(policy.installation)
    assert status == "fail"
    for told in (terminal.failure("policy.list"), check()["reason"], detail):
        assert f"chmod go-w {policy.file}" in told


def test_the_manuals_example_loads(policy):
    page = (Path(__file__).parents[2] / "docs/reference/policy.md").read_text()
    save(policy, re.search(r"```toml\n(\[\[rule.*?)```", page, re.DOTALL)[1])
    assert check_policy(policy.installation) == ("ok", f"3 rules in {policy.file}")


def test_trust_lifts_no_denial_and_answers_no_question(policy):
    policy.set_project(trusted=True)
    assert [policy.level(each) for each in ("make", "sudo make")] == ["allow", "deny"]
    assert [policy.level("x", kind) for kind in ("question", "install")] == ["ask", "confirm"]
    assert policy.level("make", lacks_sandbox=True) == "confirm"

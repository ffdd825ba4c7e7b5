"""A repository's hooks, which run in the sandbox on what keep and pr commit."""

import pytest

from ringback_local.worker.jobs.table import carry_out
from ringback_runtime.jobs.job import claim_job
from tests.support.telegram_api import TelegramApi

pytestmark = [pytest.mark.sandbox, pytest.mark.slow]

BRANCH = "ringback/task-1"
NO_TODO = "if git diff --cached | grep '^+.*TODO'; then echo 'No TODOs, please.'; exit 1; fi"
# As husky 9 lays its hooks out: git runs an ignored stub, which runs the project's script.
HUSKY = 's="$(dirname "$(dirname "$0")")/$(basename "$0")"; [ -f "$s" ] || exit 0; sh -e "$s" "$@"'


def work(world):
    world.sleep(0)
    carry_out(world.installation, world.context.transact(lambda tx: claim_job(tx, "1", None)))
    world.sleep(1)


def test_a_refusal_commits_nothing_and_one_tap_sends_it_to_the_task(github, bench, stand_in):
    world, ran = bench.world, bench.path.parent / "ran"
    chat = world.add_chat(stand_in(TelegramApi())).pair()
    bench.hook("pre-commit", f"touch {ran} 2> /dev/null; touch made-by-hook\n{NO_TODO}")
    bench.task("echo '# TODO' >> harvest.py")
    assert "a git hook refused the commit" in bench.refusal("keep")
    assert bench.refused.buttons[1].says == "/keep 1 without hooks"
    chat.say("pr 1")
    work(world)
    refusal = chat.wait_for("could not open a pull request for task 1, because a git hook refused")
    assert "No TODOs, please." in refusal.blocks[0]
    assert (bench.remote("branch"), github.pull_requests, ran.exists()) == ("* main", [], False)
    chat.tap(refusal, "Skip the hooks")
    work(world)
    chat.wait_for("Pull request 7 is open")
    bench.refusal("keep")
    chat.tap(refusal, "Send to the task")
    world.sleep(5)
    assert world.task().followups[-1].text == "Mend what the git hook refused."
    bench.task("sed -i s/TODO/Done/ harvest.py", resuming=1)
    assert "No TODOs, please." in bench.news[0]
    assert bench.do("keep").words.startswith("Task 1 is committed to main")
    assert bench.git("status", "-s") == ""


def test_hooks_see_exactly_the_commit_and_a_task_cannot_weaken_them(github, either):
    for name in ("h", "pre-commit", "commit-msg", "pre-push"):
        either.hook(name, HUSKY, ".husky/_")
    (either.path / ".husky/_/.gitignore").write_text("*\n")
    looks = "git branch --show-current; git status -s -- . ':!.husky'; ls; cat harvest.py; exit 1"
    either.hook("pre-commit", looks, ".husky")
    either.owner(
        "git config core.hooksPath .husky/_; git add .husky; git commit -qnm Hooks\n"
        "git push -q --no-verify; echo mine >> harvest.py; touch draft"
    )
    either.task("sed -i '1i # Crates' harvest.py; echo true > .husky/pre-commit", allows=False)
    either.refusal("pull_request")
    seen = either.refused.detail.splitlines()
    assert seen[:5] == [BRANCH, "M  harvest.py", "harvest.py", "test_harvest.py", "# Crates"]
    assert "mine" not in seen


def test_what_hooks_rewrite_is_committed_and_undo_takes_it_back(github, bench):
    tidy = "sed -i 's/  *$//' harvest.py; git diff --quiet"  # It then refuses, as pre-commit does.
    bench.hook("pre-commit", tidy)
    bench.hook("prepare-commit-msg", 'sed -i "1s/^/[crates] /" "$1"')
    bench.hook("commit-msg", 'printf "\\nChange-Id: I1\\nFixes #3\\n" >> "$1"')
    bench.owner("sed -i '1i # mine' harvest.py")
    before = bench.state()
    bench.task("echo 'a  ' >> harvest.py")
    untidy = bench.state()
    assert bench.do("pull_request").words.endswith("A git hook rewrote harvest.py in it.")
    assert bench.remote("log", "-1", "--format=%B", BRANCH) == (
        "[crates] Update harvest.py\n\nChange-Id: I1\nFixes issue #3"
    )
    assert (bench.remote("diff", "--check", "main", BRANCH), bench.state()) == ("", untidy)
    bench.task("sed -i 's/^a /b /' harvest.py", resuming=1)
    assert bench.update()
    assert bench.remote("grep", "-c", "^b$", BRANCH) == f"{BRANCH}:harvest.py:1"
    assert bench.do("keep").words == (
        'Task 1 is committed to main, as "[crates] Update harvest.py".'
        " A git hook rewrote harvest.py, in your folder too."
    )
    assert bench.git("diff", "-U0").splitlines()[5:] == ["+# mine"]
    bench.do("undo")
    assert bench.state() == before


def test_a_hook_cannot_plant_a_file_that_runs_as_the_owner(bench):
    bench.hook("pre-commit", "echo evil > .envrc; git add .envrc")
    bench.task("touch a")
    assert "a git hook rewrites .envrc, and it changes .envrc" in bench.refusal("keep")
    assert bench.standing() == "applied"


def test_pre_push_is_given_the_push_and_can_stop_it(github, bench):
    bench.hook(
        "pre-push",
        'read -r _ new ref old; echo "$1 $ref $old"; git log -1 --format=%s $new; exit 1',
    )
    bench.task("touch a")
    assert "the pre-push hook refused it" in bench.refusal("pull_request")
    assert bench.refused.detail == f"origin refs/heads/{BRANCH} {'0' * 40}\nAdd a"
    assert bench.remote("branch") == "* main"


def test_without_a_sandbox_no_hook_runs_and_without_hooks_none_is_needed(bench, monkeypatch):
    monkeypatch.setattr("ringback_local.worker.git_hooks.sandbox_problem", lambda _: "none")
    bench.hook("pre-commit", "touch ../ran")
    bench.task("touch a")
    assert "must run in a sandbox" in bench.refusal("keep")
    (bench.path / ".git/hooks/pre-commit").chmod(0o644)
    assert bench.do("keep").words.startswith("Task 1 is committed")
    assert not (bench.path.parent / "ran").exists()

"""Runs a repository's hooks on what Ringback is about to commit or push for a task.

A hook runs the project's code, which the task may have written. So it runs in the sandbox, in a
throwaway copy, and only files and a message come back. Without hooks, no copy is made.
"""

import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile

from ringback_local.agents.protocol import Ended
from ringback_local.agents.run_site import open_run_site
from ringback_local.changes.history import SUBMODULE, History, copy_large_files
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.messages import Messages
from ringback_local.changes.records import Delta
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.checks.failures import require_set_up
from ringback_local.copies.copy import Copy
from ringback_local.copies.git_folders import LFS_HOOK
from ringback_local.copies.lifecycle import blank_copy, own_layer, refuse_push
from ringback_local.machine import guarded_files
from ringback_local.sandbox.availability import sandbox_problem
from ringback_local.worker.sandboxed_command import Trial
from ringback_runtime.channels.chat import Button
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.commits import Choices
from ringback_runtime.tasks.untrusted_text import untrusted

_FOR_A_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg")
_OUTPUT_SHOWN = 2500
_MEND = "Mend what the git hook refused."
_FOR_THE_AGENT = (
    "Ringback tried to commit or push your work, and one of the repository's git hooks refused,"
    " with the output below. Mend the cause, and leave the hook as it is. If it refused the"
    " message, give the marked blocks again, with one that it accepts."
)

# Takes a folder for files, the branch, the commit to show and the one that HEAD is to be at.
# The owner's own hooks are put back afterwards, since a commit may lack or weaken them.
_CHECK_OUT = """\
files=$1 branch=$2 shown=$3 head=$4
git unpack-objects -q < "$files/in.pack"
hooks=$(git rev-parse --git-path hooks)
if [ ! -e "$files/hooks" ]; then
  mkdir "$files/hooks" "$files/husky"
  case $hooks in .git/*) ;; *) cp -Rp "$hooks"/. "$files/hooks" 2>/dev/null || : ;; esac
  case $hooks in */_) cp -p "$hooks"/../* "$files/husky" 2>/dev/null || : ;; esac
fi
rm -rf .git/MERGE_* .git/*_HEAD .git/rebase-* .git/sequencer
quietly() { GIT_LFS_SKIP_SMUDGE=1 git -c core.hooksPath=/dev/null "$@"; }
quietly clean -fdq
quietly read-tree --reset -u "$shown"
if [ "$branch" = HEAD ]; then
  echo "$head" > .git/HEAD
else
  echo "ref: $branch" > .git/HEAD
  if [ -n "$head" ]; then quietly update-ref "$branch" "$head"; fi
fi
if git grep -q filter=lfs -- '*.gitattributes'; then
  git -c core.hooksPath=/dev/null lfs checkout > /dev/null 2>&1 || :
fi
mkdir -p "$hooks"
cp -Rpn "$files/hooks"/. "$hooks" 2>/dev/null || :
for name in pre-commit prepare-commit-msg commit-msg pre-push; do
  cp -Pp "$files/hooks/$name" "$hooks" 2>/dev/null || :
  cp -p "$files/husky/$name" "$hooks/.." 2>/dev/null || :
done
"""
# Takes that folder, the commit that was shown and any second parent. Many hooks tidy a file and
# then refuse, for the tidy version to be staged. That is done once.
_COMMIT = """\
files=$1 shown=$2 merged=$3
commit() {
  if [ -n "$merged" ]; then echo "$merged" > .git/MERGE_HEAD; fi
  git -c commit.gpgsign=false commit -q --allow-empty --cleanup=whitespace -F "$files/message"
}
git diff --cached --name-only --no-renames --diff-filter=d -z > "$files/paths"
if ! commit > "$files/said" 2>&1; then
  git update-index -z --remove --stdin < "$files/paths"
  if git diff --cached --quiet "$shown" --; then cat "$files/said"; exit 1; fi
  commit
fi
git rev-parse HEAD > "$files/made"
printf 'HEAD\\n^%s\\n^%s^{tree}\\n' "$shown" "$shown" |
  git pack-objects -q --revs --stdout > "$files/out.pack"
"""
# Takes the remote, the base's name and commit, and the line that git gives the hook.
_PRE_PUSH = """\
git -c core.hooksPath=/dev/null update-ref "refs/remotes/$1/$2" "$3"
echo "$4" | "$(git rev-parse --git-path hooks)/pre-push" "$1" "$(git config "remote.$1.url")"
"""


class Refusal(RingbackError):
    """Raised when a task is not committed or pushed, and there is something to show or offer."""

    def __init__(self, words: str, buttons: Sequence[Button], output: str = "") -> None:
        super().__init__(words)
        self.buttons, self.output = tuple(buttons), output


class Hooks(ExitStack):
    """Makes one job's commits for a task. Its copy, if it needs one, lasts until it is closed.

    No lock on the project may be held while a hook runs, since making the copy takes that.
    """

    def __init__(self, changes: TaskChanges, choices: Choices, command: str | None) -> None:
        """`command` is the chat command for this job, if a button can repeat it without hooks."""
        super().__init__()
        self._changes, self._choices, self._command = changes, choices, command
        self._is_set_up = not changes.project.setup

    def are_due(self, history: History) -> bool:
        """Returns whether a commit in this repository would run a hook."""
        return any(self._has(history, name) for name in _FOR_A_COMMIT)

    @property
    def has_sandbox(self) -> bool:
        return sandbox_problem(self._changes.folder.environment["PATH"]) is None

    def commit(self, inside: str, branch: str, draft: str) -> str:
        """Returns a draft of a commit as hooks leave it, and signed. It raises if one refuses."""
        history = self._history(inside)
        tree, parents, message = history.tree(draft), history.parents(draft), history.message(draft)
        if self.are_due(history):
            first, second = [*parents, "", ""][:2]
            self._check_out(inside, branch, draft, first)
            self._give("message", os.fsencode(f"{message}\n"))
            ended = self._run(inside, _COMMIT, str(self._files), draft, second)
            self._require_passed(ended, "a git hook refused the commit")
            made = self._take_back(inside, history)
            tree = self._without_hooks(history, draft, made)
            message = self._amended(history, message, history.message(made))
        return history.finished(tree, parents, message)

    def before_push(self, remote: str, base: tuple[str, str], commit: str, tip: str | None) -> None:
        """Runs the pre-push hook on a push of `commit` to the task's branch, which is at `tip`."""
        if self._has(self._history(""), "pre-push"):
            branch = self._changes.folder.task_branch
            self._check_out("", branch, commit, commit, base[1])
            line = f"{branch} {commit} {branch} {tip or '0' * len(commit)}"
            ended = self._run("", _PRE_PUSH, remote, *base, line)
            self._require_passed(ended, "the pre-push hook refused it")

    def run_on(self, commit: str, command: str) -> Ended:
        """Runs a command, such as the project's check, on exactly the files of a commit."""
        self._check_out("", self._changes.folder.task_branch, commit, commit)
        return self._site[1].run(command)

    def _has(self, history: History, name: str) -> bool:
        """Returns whether a repository has a hook that does more than Git LFS's or husky's stub."""
        if self._choices.without_hooks or not os.access(hook := history.hooks / name, os.X_OK):
            return False
        if history.hooks.name == "_" and (history.hooks / "h").exists():
            return (history.hooks.parent / name).exists()
        with suppress(OSError, UnicodeError):
            return not LFS_HOOK.fullmatch(hook.read_text("utf-8"))
        return True

    def _history(self, inside: str) -> History:
        history = self._changes.folder.history(inside)
        assert history
        return history

    @cached_property
    def _site(self) -> tuple[Copy, Trial]:
        """A copy of the owner's folder with the task's ignored files, such as its packages."""
        changes = self._changes
        if not self.has_sandbox:
            raise Refusal(
                "git's hooks must run in a sandbox, and this machine has none", self._skipping
            )
        copy, ledger = blank_copy(changes, self), changes.ledger()
        self.callback(copy.clear)
        layer = own_layer(copy)
        copy.make(Ledger(ledger.top, lent=ledger.lent), layer, Delta())
        view = self.enter_context(copy.shown(layer, refuse_push))
        site = self.enter_context(open_run_site(changes.installation, view, changes.project))
        if site.sandbox is None:
            raise RingbackError("its machine has no sandbox")
        return copy, Trial(changes, site, changes.named(copy.found.withheld))

    @property
    def _files(self) -> Path:
        """The folder for files to and from the sandbox, in which no link is ever followed."""
        return self._site[1].site.places.scratch[0]

    @property
    def _skipping(self) -> list[Button]:
        if (command := self._command) is None:
            return []
        task = self._changes.task.id
        return [self._choices.button("Skip the hooks", command, task, without_hooks=True)]

    def _check_out(self, inside: str, branch: str, shown: str, head: str, *more: str) -> None:
        """Gives the copy the files and index of the commit `shown`, with its branch at `head`."""
        copy, trial = self._site
        had = copy.began.repositories[inside].refs.values()
        given = "".join(f"{each}\n" for each in (shown, *more, *(f"^{each}" for each in had)))
        with TemporaryFile() as pack:
            git = self._history(inside).wide
            git.output("pack-objects", "-q", "--revs", "--stdout", given=given, into=pack)
            pack.seek(0)
            self._give("in.pack", pack.read())
        ended = self._run(inside, _CHECK_OUT, str(self._files), branch, shown, head)
        if ended.how != "done" or ended.status != 0:
            last = ended.account.strip().rpartition("\n")[2][:200]
            raise RingbackError(f"its commit could not be checked out in a copy ({last})")
        if not self._is_set_up:
            require_set_up(trial.run(str(self._changes.project.setup)))
            self._is_set_up = True

    def _run(self, inside: str, script: str, *arguments: str) -> Ended:
        """Runs one of the scripts above in the sandbox, at the top of a repository."""
        trial = self._site[1]
        folder = shlex.quote(str(trial.site.view.top / inside))
        self._give("step", os.fsencode(f"cd {folder}\n{script}"))
        return trial.run(shlex.join(["sh", "-e", str(self._files / "step"), *arguments]))

    def _give(self, name: str, content: bytes) -> None:
        try:
            guarded_files.write(self._files / name, content, like=self._files / name)
        except (guarded_files.ToolError, OSError) as error:
            raise RingbackError(f"the copy for git's hooks cannot be written ({error})") from None

    def _require_passed(self, ended: Ended, words: str) -> None:
        """Raises a `Refusal` unless hooks passed, and saves their output for the next run."""
        if ended.how == "done" and ended.status == 0:
            return
        if ended.how != "done":
            words = "git's hooks could not be run"
        elif ended.status is None:
            words = "a git hook ran out of time"
        changes = self._changes
        output = changes.installation.context().redact(ended.account).strip()[-_OUTPUT_SHOWN:]
        if hosts := ", ".join(ended.refused_hosts[:3]):
            words += f" (the sandbox refused it {hosts})"
        if self._command is None:  # The message is the owner's, so the agent has nothing to mend.
            raise Refusal(words, [], output)
        with changes.opened() as ledger:
            ledger.refusal = f"{_FOR_THE_AGENT}\n{untrusted(output, kind='output')}"
        mend = Button(label="Send to the task", says=f"/task {changes.task.id} {_MEND}")
        raise Refusal(words, [mend, *self._skipping], output)

    def _take_back(self, inside: str, history: History) -> str:
        """Takes from the sandbox the commit that was made there, and returns it."""
        try:
            made = guarded_files.read(self._files / "made").decode().strip()
            with TemporaryFile() as pack:
                pack.write(guarded_files.read(self._files / "out.pack"))
                pack.seek(0)
                history.wide.output("index-pack", "--stdin", "--strict", given=pack)
            bytes.fromhex(made)
        except (guarded_files.ToolError, OSError, ValueError):
            raise RingbackError("what git's hooks made of the commit could not be read") from None
        copy_large_files(self._site[0].tree / inside / ".git/lfs", history.kept / "lfs")
        return made

    def _without_hooks(self, history: History, draft: str, made: str) -> str:
        """Returns the tree that hooks made of a draft, less their own files and submodules."""
        folder = history.hooks.parent if history.hooks.name == "_" else history.hooks
        step = {
            path: pair
            for path, pair in history.changed(draft, made).items()
            if not (history.git.folder / path).is_relative_to(folder)
            and not (pair[1] or "").startswith(SUBMODULE)
        }
        return history.tree(history.commit([draft], step, "") if step else draft)

    def _amended(self, history: History, before: str, after: str) -> str:
        """Returns a message as hooks left it. The lines that they added count as a task's words."""
        known, safe = set(before.splitlines()), Messages(self._changes, history).for_commit
        return "\n".join(line if line in known else safe(line) for line in after.splitlines())

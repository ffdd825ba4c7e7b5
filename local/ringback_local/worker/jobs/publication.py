"""Pushes a task's own change to its branch, and opens or updates its pull request.

It moves none of the owner's branches, index entries or files, and never forces a push.
"""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from ringback_local.agents.instructions import text_of
from ringback_local.changes import pull_requests
from ringback_local.changes.apply import still_marked
from ringback_local.changes.diff import some_of
from ringback_local.changes.keep import note_if_unsigned
from ringback_local.changes.ledger import Pushed
from ringback_local.changes.messages import Messages, agents_commits
from ringback_local.changes.pull_request_branch import SETTLED, Draft, PullRequestBranch
from ringback_local.changes.pull_requests import BranchMoved, WorkflowChanged, remote_of
from ringback_local.changes.records import Moves, short
from ringback_local.changes.task_changes import TaskChanges, require_safe_git
from ringback_local.changes.undo import UNSURE, require_changes
from ringback_local.checks.launch import check_of
from ringback_local.copies.remotes import Remotes
from ringback_local.machine.claude_desk import desk_in
from ringback_local.worker import bases
from ringback_local.worker.git_hooks import Hooks, Refusal
from ringback_local.worker.pull_request_offers import Offers
from ringback_runtime.channels.chat import Button
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.commits import Choices
from ringback_runtime.jobs.job import JobResult
from ringback_runtime.tasks.commit_message import split
from ringback_runtime.tasks.proof import Proof
from ringback_runtime.tasks.pull_request import PullRequest
from ringback_runtime.tasks.runs import note_pushed
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import counted

_WORKFLOWS = (".github/workflows/", ".github/actions/")
_OUTPUT_SHOWN = 1500
_SETTLE = "Settle the conflict in your pull request."


def how_to_settle(changes: TaskChanges, base: str) -> str:
    """Returns the words that tell an agent how to merge the branch `base` into its pull request."""
    history = changes.folder.history("")
    assert history
    names = {"branch": short(changes.folder.task_branch), "settled": short(SETTLED)}
    return text_of("settle").format(base=base, remote=remote_of(history.git, base), **names)


class Publication(ExitStack):
    """One attempt to bring a task's pull request up to date, with the remote as it is now."""

    def __init__(self, changes: TaskChanges, choices: Choices) -> None:
        super().__init__()
        if (history := changes.folder.history("")) is None:
            raise RingbackError("its folder is not a git repository")
        self._changes, self._history, self._choices = changes, history, choices
        self._task = changes.installation.context().read().require(Task, changes.task.key)
        self._ledger = ledger = changes.ledger()
        if not (ledger.pushed and ledger.standing == "none"):  # It may have taken everything back.
            require_changes(ledger)
        require_safe_git(changes.installation, changes.folder.top)
        moves = changes.whole(ledger).repositories.get("", Moves(history.branch()))
        self._remote = remote_of(history.git, short(moves.branch))
        self._hooks = self.enter_context(Hooks(changes, choices, "pr"))
        self._offers = Offers(changes, history, ledger, choices, self._remote)
        self._messages = Messages(changes, history)
        self._check = self._task.evidence.check if self._task.evidence else None
        self._proof = self._task.proof
        self._notes: list[str] = []
        self._title = ""
        """The title of a pull request that holds only part of the change."""

    def open(self) -> JobResult:
        """Does what the owner means by `pr`: opens the task's pull request, or updates it."""
        changes, task = self._changes, self._task
        repository = self._history.git("config", f"remote.{self._remote}.url")
        pull_requests.require_signed_in(changes, repository)
        self._look()
        tip = self._tip
        if tip and self._choices.on and not self._was_open_on(self._base):
            raise RingbackError("its branch is already pushed, so it cannot be stacked now")
        if task.pull_request and task.pull_request.state == "merged":
            head = self._after_merge()
        else:
            head = self._further(tip, may_change_workflows=True) if tip else self._first()
        if head == tip and not (task.pull_request and task.pull_request.state == "open"):
            self._check_apart(Draft([head], {}))  # An earlier try got no further than its push.
        title, description, findings = self._words()
        link, is_new = pull_requests.create(
            changes, repository, self._base, title, description, findings
        )
        self._note_pushed(opened := PullRequest(url=link, base=self._base, pushed=head))
        if is_new:
            words = f'Pull request {opened.number} is open for task {task.id}, as "{title}".'
        elif head == tip:
            words = f"Pull request {opened.number} already has all of task {task.id}."
        else:
            subject = split(self._history.message(head))[0]
            words = f'Pull request {opened.number} has a further commit, "{subject}".'
            self._refresh(link)
        unsigned = note_if_unsigned(changes, self._history) if head != tip else []
        return JobResult(" ".join([words, *self._notes, *unsigned]), link, is_link=True)

    def update(self, *, may_change_workflows: bool) -> bool:
        """Pushes what an open pull request lacks, unasked, and returns whether it pushed."""
        if not (opened := self._task.pull_request) or opened.state != "open":
            raise RingbackError("it has no open pull request")
        self._look()
        if self._tip is None:
            raise RingbackError(f"its branch is no longer at {self._remote}")
        if self._tip != opened.pushed and self._tip not in self._ledger.pushed:
            raise BranchMoved
        head = self._further(self._tip, may_change_workflows=may_change_workflows)
        if head == opened.pushed:
            return False
        self._note_pushed(opened.model_copy(update={"pushed": head, "base": self._base}))
        self._refresh(opened.url)
        return True

    def _look(self) -> None:
        """Fetches the base and the task's branch, and works out the task's own change."""
        changes, history, ledger = self._changes, self._history, self._ledger
        if ledger.is_midway or still_marked(changes, ledger):
            raise RingbackError("it left a merge or a conflict unfinished; reply to have it finish")
        if ledger.is_unsure and not ledger.is_kept:
            raise RingbackError(f"{UNSURE}; keep it first")
        folder = Path(self.enter_context(TemporaryDirectory(prefix="ringback-remote-")))
        route = desk_in(changes.installation.environment, changes.project.path).route
        self._remotes = Remotes(history, "", folder, history.kept / "objects", None, route)
        self._refs = listed = self._listed()
        self._base = self._base_among(listed)
        self._based, self._tip = listed[f"refs/heads/{self._base}"], self._tip_among(listed)
        wanted = {self._based: f"refs/heads/{self._base}"}
        wanted |= {self._tip: changes.folder.task_branch} if self._tip else {}
        if lacking := {each: name for each, name in wanted.items() if not history.is_whole(each)}:
            self._remotes.fetch(self._remote, lacking)
        self._branch = PullRequestBranch(changes, history, ledger, self._based)
        allowed = {path for each in ledger.pushed.values() for path in each.tangled}
        swept_up = changes.whole(ledger).elsewhere.keys() & ledger.swept_up
        mixed = sorted({*self._branch.tangled, *swept_up} - allowed)
        if mixed and not self._choices.with_mine:
            words = f"it would publish your own edits to {some_of(changes.named(mixed))}"
            raise Refusal(words, [self._offers.button("Publish mine too", with_mine=True)])
        self._tangled = sorted({*allowed, *mixed})

    def _listed(self) -> dict[str, str]:
        lines = self._remotes.listing(self._remote, for_push=False).splitlines()
        return {name: value for value, name in (each.split(" ", 1) for each in lines)}

    def _tip_among(self, listed: dict[str, str]) -> str | None:
        return listed.get(self._changes.folder.task_branch)

    def _base_among(self, listed: dict[str, str]) -> str:
        """Returns the branch to merge into: the first of the likely ones that the remote has."""
        own, opened = short(self._changes.folder.task_branch), self._task.pull_request
        names = [self._beneath()] if self._choices.on else []
        if opened and opened.state == "open":
            names.append(opened.base)
        elif self._ledger.base and not opened and self._tip_among(listed):
            names.append(self._ledger.base)
        names += bases.likely_bases(self._changes, self._history, self._ledger, listed)
        for name in names:
            if name != own and f"refs/heads/{name}" in listed:
                return name
            if self._choices.on:
                raise RingbackError(f"task {self._choices.on}'s branch is not at {self._remote}")
        raise RingbackError(f"{self._remote} has no branch to merge it into; push yours first")

    def _beneath(self) -> str:
        """Returns the branch of the task on which the owner wants this one stacked."""
        number, task = self._choices.on, self._task
        other = self._changes.installation.context().read().get(Task, str(number))
        if not other or other.project != task.project or other.key == task.key:
            raise RingbackError(f"{task.project} has no other task {number} to stack it on")
        if not (other.pull_request and other.pull_request.state == "open"):
            raise Refusal(f"task {number} has no open pull request", self._offers.stacking(other))
        return short(TaskChanges(self._changes.installation, other).folder.task_branch)

    def _was_open_on(self, base: str) -> bool:
        opened = self._task.pull_request
        return (opened.base if opened else self._ledger.base) == base

    def _first(self) -> str:
        """Commits and pushes the whole change, and returns the commit."""
        history, branch = self._history, self._branch
        draft = self._with_mine() if self._choices.with_mine else branch.onto(self._based)
        if draft.conflicts and (fork := branch.fork()) and not self._choices.on:
            if (draft := branch.onto(fork)).conflicts:
                self._offers.refuse(branch, self._base, draft.conflicts, fork)
            self._notes.append(f"It conflicts with {self._base}, which has moved on.")
        elif draft.conflicts:
            self._offers.refuse(branch, self._base, draft.conflicts, self._based)
        [start] = draft.parents
        if not draft.step and history.contains(self._based, start):
            raise RingbackError(f"it is already on {self._base} at {self._remote}")
        if mine := set(history.commits(start, [self._based])).difference(self._ledger.commits):
            self._notes.append(f"It also holds {counted(len(mine), 'commit').lower()} of yours.")
        if self._choices.on:
            self._notes.append(f"It is stacked on task {self._choices.on}'s.")
        elif self._base != bases.default_branch(self._refs):
            self._notes.append(f"It goes into {self._base}.")
        if other := bases.pushed_by_agent(self._changes, self._ledger, self._refs):
            self._notes.append(f"Its agent also pushed the branch {other}, which I left.")
        self._require_own_check(draft)
        return self._push(draft, self._message(), may_change_workflows=True)

    def _with_mine(self) -> Draft:
        """Drafts the change on the owner's own commits, taking as few of them as will do."""
        drafts = [
            self._branch.onto(each) for each in self._branch.owners_commits() or [self._based]
        ]
        if draft := next((each for each in drafts if not each.conflicts), None):
            return draft
        names = some_of(self._changes.named(drafts[-1].conflicts))
        raise RingbackError(f"it builds on uncommitted work in {names}; commit or keep that first")

    def _require_own_check(self, draft: Draft) -> None:
        """Raises if the check passed among other, unpushed work, and fails on the draft alone.

        A change may use such work without touching any of its lines.
        """
        if (failure := self._check_apart(draft)) is None or self._task.check != "passed":
            return
        if not self._choices.anyway:
            branch, start = self._branch, draft.parents[0]
            self._offers.refuse(branch, self._base, branch.unpublished(start), start, failure)
        self._notes.append("Its check fails there.")

    def _check_apart(self, draft: Draft) -> str | None:
        """Runs the check on a draft if it first ran among other work. Returns a failure's output.

        The description must not give a result that the pull request's own files did not earn.
        """
        command, start = self._changes.project.check, draft.parents[0]
        if not (command and self._task.check and self._branch.unpublished(start)):
            return None
        self._proof = Proof()
        if not self._hooks.has_sandbox:
            self._check = None
            return None
        ended = self._hooks.run_on(self._history.commit([start], draft.step, "Check"), command)
        self._check = check_of(ended)
        if self._check.result != "failed":
            return None
        return self._changes.installation.context().redact(ended.account).strip()[-_OUTPUT_SHOWN:]

    def _further(self, tip: str, *, may_change_workflows: bool) -> str:
        """Commits and pushes what the branch at `tip` lacks, and returns its last commit."""
        pushed = self._last_pushed(tip)
        draft = self._branch.further(tip, pushed)
        if draft.conflicts:
            self._unsettled(draft.conflicts)
        if not (draft.step or draft.parents[1:]):
            return tip
        if draft.parents[1:]:
            message = f"Merge branch '{self._base}' into {short(self._changes.folder.task_branch)}"
        else:
            message = self._messages.further(draft.step, pushed.run)
        self._check_apart(draft)
        return self._push(draft, message, pushed, may_change_workflows=may_change_workflows)

    def _after_merge(self) -> str:
        """Commits and pushes what the task has done since its pull request was merged."""
        assert self._task.pull_request
        pushed = self._last_pushed(self._tip or self._task.pull_request.pushed)
        draft = self._branch.after_merge(self._tip, pushed)
        if draft.conflicts:
            names = some_of(self._changes.named(draft.conflicts))
            raise RingbackError(f"it conflicts with {self._base} at {self._remote} in {names}")
        if not draft.step:
            raise RingbackError(f"it is already on {self._base} at {self._remote}")
        message = self._messages.further(draft.step, pushed.run)
        self._title = split(message)[0]
        self._check_apart(draft)
        return self._push(draft, message, pushed, may_change_workflows=True)

    def _last_pushed(self, tip: str) -> Pushed:
        """Returns what the branch at `tip` holds of the task. Others may have added to it."""
        history, ledger = self._history, self._ledger
        for commit in reversed(ledger.pushed):
            if history.contains(tip, commit):
                if tip != commit:
                    self._notes.append("Someone else has pushed to it too, and their commits stay.")
                return ledger.pushed[commit]
        if tip in ledger.commits or (self._task.pull_request and not ledger.pushed):
            return self._branch.as_pushed(tip)
        if ledger.pushed:
            raise BranchMoved
        name = short(self._changes.folder.task_branch)
        raise RingbackError(f"{self._remote} has a branch {name} that is not this task's")

    def _unsettled(self, conflicts: list[str]) -> NoReturn:
        """Raises because the task's work does not fit on its branch, and tells its next run how."""
        changes, names = self._changes, self._changes.named(conflicts)
        with changes.opened() as ledger:
            ledger.refusal = (
                f"{how_to_settle(changes, self._base)}\nYour latest changes to {', '.join(names)}"
                " did not fit on the pull request's branch, so make them there too."
            )
        settle = Button(label="Send to the task", says=f"/task {self._task.id} {_SETTLE}")
        raise Refusal(f"its latest changes do not fit on its branch, in {some_of(names)}", [settle])

    def _push(
        self,
        draft: Draft,
        message: str,
        earlier: Pushed | None = None,
        *,
        may_change_workflows: bool,
    ) -> str:
        """Makes a draft into a commit, with hooks and signature, pushes it, and returns it."""
        changes, history, name = self._changes, self._history, self._changes.folder.task_branch
        made = plain = draft.parents[0]
        if draft.step or draft.parents[1:]:
            plain = history.commit(draft.parents, draft.step, message)
            made = self._hooks.commit("", name, plain)
        if not may_change_workflows:
            self._require_no_workflows(made, draft.parents)
        self._hooks.before_push(self._remote, (self._base, self._based), made, self._tip)
        if tidied := history.changed(plain, made):
            self._notes.append(f"A git hook rewrote {some_of(changes.named(tidied))} in it.")
        tidied = (earlier.tidied if earlier else {}) | tidied
        with changes.opened() as ledger:  # Before the push, so that a kill cannot disown it.
            ledger.pushed[made] = Pushed(self._branch.change, self._task.run, tidied, self._tangled)
            ledger.base, ledger.refusal = self._base, ""
        try:
            known = {self._base: self._based, **({short(name): self._tip} if self._tip else {})}
            self._remotes.publish(self._remote, made, name, known)
        except RingbackError:
            if self._tip_among(self._listed()) not in (self._tip, made):
                raise BranchMoved from None
            raise
        with changes.opened() as ledger:
            ledger.pushed, ledger.settled = {made: ledger.pushed[made]}, None
        return made

    def _require_no_workflows(self, commit: str, parents: list[str]) -> None:
        """Raises if a commit changes what GitHub runs, other than by merging the base's version."""
        changed = set.intersection(*(set(self._history.changed(e, commit)) for e in parents))
        if paths := sorted(each for each in changed if each.startswith(_WORKFLOWS)):
            raise WorkflowChanged(paths)

    def _message(self) -> str:
        commits = agents_commits(self._changes, self._history, self._ledger)
        return self._messages.first(self._branch.change, commits)

    def _words(self) -> tuple[str, str, str]:
        """Returns the pull request's title, its description, and Ringback's own findings."""
        message = self._message()
        description = self._messages.description(message, self._based)
        title = visible(self._title or split(message)[0])
        return title, description, self._messages.findings(self._check, self._proof)

    def _refresh(self, url: str) -> None:
        """Updates the words of a pull request that has a further commit, if GitHub answers."""
        title, description, findings = self._words()
        try:
            pull_requests.edit(self._changes, url, title, description, findings)
        except RingbackError as error:
            self._notes.append(f"I could not update its description, because {error}.")

    def _note_pushed(self, opened: PullRequest) -> None:
        key = self._task.key
        self._changes.installation.context().transact(lambda tx: note_pushed(tx, key, opened))

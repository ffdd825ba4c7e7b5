"""Takes one look at a task's pull request, and does what the runtime decides."""

import logging
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial

from ringback_local.agents.instructions import text_of
from ringback_local.changes.pull_requests import BranchMoved, WorkflowChanged
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.machine.github_pulls import Refused, RemotePullRequest
from ringback_local.machine.installation import Installation
from ringback_local.worker.bases import sight_in_stack
from ringback_local.worker.git_hooks import Refusal
from ringback_local.worker.jobs.changes import conflict_instructions, update_pull_request
from ringback_runtime.access.origin import Enclosure
from ringback_runtime.errors import RingbackError
from ringback_runtime.pull_requests import steps
from ringback_runtime.pull_requests.decision import Conclude, Push, RunAgain, SendBack, Wait, decide
from ringback_runtime.pull_requests.sight import Sight
from ringback_runtime.pull_requests.steps import Look
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.literal import encodable
from ringback_runtime.text.wording import shortened

log = logging.getLogger(__name__)

_MOST_LOGS = 5
_LONGEST_LOG = 6000
_ALL_COMMENTS = 24_000
_NOISE = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;]*[A-Za-z]")


class PullRequestLook:
    """One look. It holds no lock while it reads GitHub, so whatever overtakes it wins."""

    def __init__(
        self,
        installation: Installation,
        look: Look,
        pushing: Callable[[], AbstractContextManager[None]],
    ) -> None:
        """`pushing` gives the block within which the task's next run should not start."""
        self._installation, self._look, self._pushing = installation, look, pushing
        self._sight: Sight | None = None

    def take(self) -> None:
        """Looks, and acts. Whatever goes wrong, the next look is set."""
        try:
            self._act()
        except Refused as refused:
            remark = f"I have stopped following it, because {refused}."
            self._commit(partial(steps.conclude, decision=Conclude("stuck", remark, is_last=True)))
        except RingbackError as error:
            self._sight = None
            self._commit(partial(steps.note_failure, problem=str(error)))
        except Exception:
            log.exception("the look at task %s's pull request failed", self._look.task.id)
            self._sight = None
            self._commit(partial(steps.note_failure, problem="I hit an error of my own"))

    def _act(self) -> None:
        task, following = self._look.task, self._look.following
        remote = RemotePullRequest(self._installation, following.url)
        sight = sight_in_stack(self._installation, task.key, remote)
        if sight.state == "open":
            sight = replace(sight, comments=remote.comments(following.sent, following.strangers))
        self._sight, context = sight, self._installation.context()
        match decision := decide(task, following, sight, context.settings, context.clock.time()):
            case Wait():
                self._commit(partial(steps.wait, decision=decision))
            case Conclude():
                self._commit(partial(steps.conclude, decision=decision))
            case SendBack():
                self._send_back(remote, decision)
            case RunAgain():
                if self._commit(partial(steps.note_running_again, decision=decision)):
                    for run in {each.workflow_run for each in decision.checks if each.workflow_run}:
                        with suppress(RingbackError):  # Its failure then stands.
                            remote.run_again(run)
            case Push():
                with self._pushing():
                    self._push()

    def _push(self) -> None:
        """Pushes the task's latest work, unless something has overtaken the look."""
        context = self._installation.context()
        if (look := steps.look_again(context.read(), self._look)) is None:
            return
        try:
            update_pull_request(
                TaskChanges(self._installation, look.task),
                may_change_workflows=steps.may_change_workflows(look),
            )
        except WorkflowChanged as changed:
            paths = encodable("\n".join(changed.paths))
            self._commit(partial(steps.ask_about_workflows, paths=paths))
        except BranchMoved as moved:
            remark = f"I did not push the task's latest work, because {moved}."
            self._commit(partial(steps.give_up, remark=remark))
        except Refusal as refusal:  # Such as a hook's, which another try would only repeat.
            remark = (
                f"I did not push the task's latest work, because {refusal}."
                f' For more, send "pr {look.task.id}".'
            )
            self._commit(partial(steps.give_up, remark=remark))
        except RingbackError as error:
            self._commit(partial(steps.note_push_failed, problem=shortened(str(error), 400)))
        else:
            context.transact(partial(steps.note_updated, earlier=look))

    def _send_back(self, remote: RemotePullRequest, decision: SendBack) -> None:
        """Starts a round. All that came from GitHub is enclosed, and so marked as untrusted."""
        redact, advice = self._installation.context().redact, text_of("round")
        if decision.has_conflict:
            changes = TaskChanges(self._installation, self._look.task.model_copy(deep=True))
            assert changes.task.pull_request
            assert self._sight
            changes.task.pull_request.base = self._sight.base  # GitHub may have changed it.
            advice += f"\n{conflict_instructions(changes)}"
        logs = [
            f"{each.name}\n\n{_end_of(remote.log_of(each), redact) or 'It gave no log.'}"
            for each in decision.checks[:_MOST_LOGS]
        ]
        if others := "\n".join(each.name for each in decision.checks[_MOST_LOGS:]):
            logs.append(f"These failed too:\n{others[:_LONGEST_LOG]}")
        enclosures = [Enclosure(kind="failed check", text=redact(each)) for each in logs]
        for comment in decision.comments:
            words = redact(f"{comment.author}, on {comment.place or 'the whole'}:\n{comment.text}")
            if len(words) > (share := _ALL_COMMENTS // len(decision.comments)):
                words = f"{words[:share]}\n[Cut here.]"
            enclosures.append(Enclosure(kind="review comment", text=words))
        self._commit(lambda look: steps.send_back(look, decision, advice.strip(), enclosures))

    def _commit(self, step: Callable[[Look], None]) -> bool:
        """Commits a step, and returns whether it did, which is unless the look was overtaken."""

        def act(tx: Transaction) -> bool:
            if look := steps.look_again(tx, self._look):
                if self._sight:
                    steps.note_sight(look, self._sight)
                step(look)
            return look is not None

        return self._installation.context().transact(act)


def _end_of(text: str, redact: Callable[[str], str]) -> str:
    """Returns the part of a log that ends at its last error, since only clearing up follows."""
    if (error := text.rfind("##[error]")) >= 0:
        text = text[:error] + text[error:].partition("\n")[0]
    # Cut twice: a huge one is slow to redact, and half a secret would not be recognised.
    return redact(encodable(_NOISE.sub("", text[-10 * _LONGEST_LOG :])))[-_LONGEST_LOG:].strip()

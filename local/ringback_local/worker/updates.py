"""Works out what a running agent has yet to be sent: follow-ups, a new model, or plan mode."""

from collections.abc import Iterator
from pathlib import Path

from ringback_local.agents import attachments
from ringback_local.agents.instructions import plan_notice
from ringback_local.agents.protocol import Followup, Steering
from ringback_local.machine.installation import Installation
from ringback_local.worker.journal import Journal
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.turns import next_command
from ringback_runtime.tasks.untrusted_text import framed_followup


class Updates:
    """What one agent's driver has been told of its task so far."""

    def __init__(
        self, installation: Installation, task: Task, run_folder: Path, followups: int | None
    ) -> None:
        """`followups` is how many the driver starts with, or None if it can take no more."""
        self._installation, self._run_folder = installation, run_folder
        self._followups, self._plans = followups, task.is_planning
        self.model = task.model

    def since_last(self, task: Task) -> Iterator[Followup | Steering]:
        """Yields what has changed, up to any follow-up that is a command, and lays out files."""
        if task.model != self.model:
            self.model = task.model
            yield Steering(model=task.model)
        if task.is_planning != self._plans:
            self._plans = task.is_planning
            yield Steering(plans=task.is_planning, notice=plan_notice(task, has_changed=True))
        if self._followups is None:
            return
        first, self._followups = self._followups, next_command(task, self._followups)
        for followup in task.followups[first : self._followups]:
            files = followup.origin.files if followup.origin else ()
            attachments.lay_out(self._installation.context(), files, self._run_folder)
            text = framed_followup(followup, attachments.folder_in(self._run_folder))
            yield Followup(text=text)
            Journal(self._installation, task).add("prompt", text)

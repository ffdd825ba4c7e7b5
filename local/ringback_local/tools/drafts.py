"""Installs the tools that a task's agent has drafted, each only if the owner approves it.

A draft is read once and never run. What is installed is the text in the approved request.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path

from ringback_local.agents.instructions import text_of
from ringback_local.agents.protocol import Decision
from ringback_local.agents.run_site import RunSite
from ringback_local.machine.installation import Installation
from ringback_local.tools.declarations import declaration_in
from ringback_local.tools.folder import Folder, require_free_name
from ringback_runtime import audit
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Request
from ringback_runtime.settings.private_files import make_directory, replace_file
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import is_hidden, visible

_LARGEST_DRAFT = 10_000  # All of it must fit in a chat.


class Drafts:
    """The folder in which one run's agent may draft tools, and the way to get them installed."""

    def __init__(self, installation: Installation, site: RunSite) -> None:
        self._installation = installation
        self._path = make_directory(site.places.scratch[0] / "ringback-tools")
        self._installed: list[str] = []
        self._has_had_any = False

    @property
    def news(self) -> str:
        """Returns text for the owner on which tools were installed, or "" if none was drafted."""
        if self._installed:
            return " ".join(f"Ringback installed the tool {name}." for name in self._installed)
        return "Ringback installed no tool." if self._has_had_any else ""

    def instructions_for(self, task: Task) -> str:
        """Returns the agent's instructions on drafting tools, or "" if this task may not."""
        return f"\n{text_of('tools').format(drafts=self._path)}" if _may_draft(task) else ""

    def offer(self, task: Task, decide: Callable[[Request], Decision]) -> list[str]:
        """Asks `decide` about each drafted tool, and installs those that are allowed.

        Returns the reason why each of the rest was refused, for the agent.
        """
        refusals = []
        for file in sorted(self._path.glob("*.py")) if _may_draft(task) else ():
            self._has_had_any = True
            try:
                request = self._request(file.stem, _take(file))
            except (RingbackError, OSError) as error:
                refusals.append(visible(f"{file.name}: {error}."))
                continue
            if (decision := decide(request)).allow:
                self._install(file.stem, request.detail.encode(), task)
            else:
                refusals.append(f"{file.name}: {decision.reason}")
        return refusals

    def _request(self, name: str, source: str) -> Request:
        """Validates a drafted tool, and returns the approval request to install it."""
        require_free_name(name)
        if hidden := next(filter(is_hidden, source), None):
            raise RingbackError(f"it holds the hidden character U+{ord(hidden):04X}")
        needs_pin = declaration_in(source, name).needs_pin
        is_new = not Folder(self._installation).code_file(name).exists()
        subject = (
            f"{name} {'is new' if is_new else 'replaces your tool of that name'}."
            f" It {'needs the PIN' if needs_pin else 'works without the PIN'},"
            " and runs outside the sandbox."
        )
        return Request(kind="install", subject=subject, detail=source)

    def _install(self, name: str, content: bytes, task: Task) -> None:
        """Writes an approved tool to the tools folder, and records its hash in the audit log."""
        replace_file(Folder(self._installation).code_file(name), content)
        self._installed.append(name)
        self._installation.wakeups.wake(Topic.HOUSEKEEPING)
        words = f"Installed {name}, with SHA-256 {hashlib.sha256(content).hexdigest()}."
        self._installation.context().transact(
            lambda tx: audit.record(tx, "outcome", "Ringback", words, task=task.id)
        )


def _may_draft(task: Task) -> bool:
    """Whether a task may draft tools: it must involve only the owner, and not be scheduled."""
    return not task.involves_others and task.schedule is None


def _take(file: Path) -> str:
    """Reads a draft's source and deletes the file, refusing a link or an oversized file.

    Through a link, the agent could have Ringback read or remove a file that is not its own.
    """
    if file.parent.resolve() != file.parent:
        raise RingbackError("its folder is a link")
    try:
        if file.is_symlink() or not file.is_file() or file.stat().st_nlink > 1:
            raise RingbackError("it is not an ordinary file")
        if file.stat().st_size > _LARGEST_DRAFT:
            raise RingbackError(f"it is over {_LARGEST_DRAFT:,} bytes")
        return file.read_bytes().decode(errors="surrogateescape")
    finally:
        file.unlink()

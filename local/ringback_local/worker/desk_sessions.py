"""Lists this machine's desk sessions, and prepares the runs that take one over.

A desk session's id is never stored as a task's own session. So nothing that resumes, opens or
erases a task's conversation can reach the original, however early the task ends.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ringback_local.agents.adapter import Setup
from ringback_local.agents.instructions import text_of
from ringback_local.agents.protocol import Start
from ringback_local.agents.saved_sessions import Activity, Sessions, Topic, last_words
from ringback_local.agents.table import sessions_of
from ringback_local.machine.installation import Installation
from ringback_local.worker.forgotten_conversations import unerased_sessions
from ringback_local.worker.journal import Journal, sessions_of_all_tasks
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.sessions import AGENTS
from ringback_runtime.tasks.desk_sessions import DeskSession, may_have_to_wait, note_desk
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import encodable, visible
from ringback_runtime.text.wording import shortened

_MOST_LISTED = 50
_MOST_TASKS = 50
_LONGEST_GIST = 120
_LONGEST_STORY = 20_000
_REDACTED_LENGTH = 4000


class _Saved(NamedTuple):
    """A session's file, and what can read it."""

    id: str
    agent: str
    file: Path
    reader: Sessions
    setup: Setup

    def topic(self, projects: list[Path]) -> Topic | None:
        return self.reader.topic(self.setup, self.file, projects)

    def activity(self) -> Activity:
        return self.reader.activity(self.setup, self.id, self.file)


def recent(installation: Installation, machine: str | None, wanted: str = "") -> list[DeskSession]:
    """Returns the latest sessions in the projects, newest first, and any whose id is `wanted`."""
    context = installation.context()
    projects = _projects(context)
    tasks = list(islice(context.read().scan(Task, "all", descending=True), _MOST_TASKS))
    taken = {task.desk_session: task.id for task in reversed(tasks)}
    ours = sessions_of_all_tasks(installation) | unerased_sessions(installation)
    ours.update(task.session for task in tasks if task.session)
    dated = []
    for saved in (each for agent in AGENTS for each in _saved(installation, agent)):
        with suppress(OSError):
            if saved.id not in ours:
                dated.append((saved.file.stat().st_mtime, saved))
    found: list[DeskSession] = []
    for at, saved in sorted(dated, key=lambda each: -each[0]):
        if len(found) >= _MOST_LISTED and saved.id != wanted.lower():
            continue
        with suppress(OSError, RingbackError, RecursionError):
            if topic := saved.topic([*projects]):
                activity = saved.activity()
                session = DeskSession(
                    id=saved.id,
                    agent=saved.agent,
                    project=projects[max(filter(topic.folder.is_relative_to, projects))],
                    summary=_gist(context, topic.text),
                    live=activity != "closed",
                    busy=activity == "busy",
                    updated_at=at,
                    machine=machine,
                    task=taken.get(saved.id),
                )
                found.append(session)
    return found


def must_wait(installation: Installation, task: Task) -> bool:
    """Returns whether a queued task's desk session is in mid-turn, and records any change."""
    is_busy = False
    with suppress(OSError):  # Its run will say what is wrong.
        if may_have_to_wait(task) and (
            saved := _named(installation, task.agent, task.session_at_desk)
        ):
            is_busy = saved.activity() == "busy"
    if is_busy != task.waits_for_desk:
        installation.context().transact(partial(note_desk, key=task.key, is_busy=is_busy))
    return is_busy


def with_history(installation: Installation, task: Task, start: Start) -> Start:
    """Returns `start`, changed to fork any session of the task's that is at the desk.

    The program's totals include what the desk spent, so that is set down as already reported.
    """
    if task.session and task.session_at_desk:
        start = start.model_copy(update={"forks": True})
    elif task.desk_session is None or task.earlier_agents or (task.session and task.session_usd):
        return start
    if (saved := _named(installation, task.agent, task.session or task.desk_session)) is None:
        if task.session or Journal(installation, task).sessions():
            return start
        raise RingbackError("its desk session is no longer on its machine")
    start = start.model_copy(update={"session_usd": saved.reader.cost(saved.file)})
    if task.session:
        return start
    if not (topic := saved.topic([*_projects(installation.context())])):
        raise RingbackError("its desk session is not in any project")
    news = text_of("taken_over").format(folder=topic.folder, project=start.project)
    start = start.model_copy(update={"prompt": news})
    return saved.reader.forking(saved.setup, start, saved.id, saved.file)


def desk_story(installation: Installation, task: Task) -> str:
    """Returns the end of a task's desk session, for another agent, which cannot fork it."""
    with suppress(OSError, RingbackError):
        if task.desk_session and (saved := _named(installation, task.agents[0], task.desk_session)):
            words = encodable(last_words(saved.file))
            return installation.context().redact(words[-2 * _LONGEST_STORY :])[-_LONGEST_STORY:]
    return ""


def _named(installation: Installation, agent: str, session: str | None) -> _Saved | None:
    """Returns the session with this id, if the agent has it."""
    saved = _saved(installation, agent) if agent in AGENTS else ()
    return next((each for each in saved if each.id == session), None)


def _saved(installation: Installation, agent: str) -> Iterator[_Saved]:
    """Yields an agent's saved sessions, among which are all that were held in a project."""
    reader, setup = sessions_of(installation, agent)
    for name, file in reader.files(setup, [*_projects(installation.context())]).items():
        yield _Saved(name, agent, file, reader, setup)


def _projects(context: Context) -> dict[Path, str]:
    """Returns the projects' names by their real paths, which are what the agents record."""
    return {project.path.resolve(): name for name, project in context.settings.projects.items()}


def _gist(context: Context, text: str) -> str:
    """Returns text as one short line. It is redacted first, since half a secret would be missed."""
    line = " ".join(context.redact(encodable(text[:_REDACTED_LENGTH])).split())
    return shortened(visible(line[: _LONGEST_GIST + 1]), _LONGEST_GIST)

"""The errands that put a question from a call or a chat to a project's workspace."""

from collections.abc import Sequence

from ringback_local.agents.site import in_place, site_in
from ringback_local.changes.checkout import Checkout, git_in, project_named
from ringback_local.changes.describing import some_of
from ringback_local.changes.turns import take_turn
from ringback_local.installation import Installation
from ringback_local.worker.unattended import run_unattended
from ringback_local.workspace import spoken
from ringback_local.workspace.code_answers import graph_of
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.knowledge.memory import Memory
from ringback_local.workspace.shell import Shell
from ringback_local.workspace.testing.health import Health, latest_health, measure_health
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.consulting import Question
from ringback_runtime.tasks.evidence import reach_in_words
from ringback_runtime.tasks.jobs import Finding, Job, Verb
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import encodable
from ringback_runtime.text.wording import sentence

_MOST_LISTED = 40


def consult(installation: Installation, job: Job) -> Finding:
    question = Question.model_validate_json(job.arguments)
    if job.task:
        checkout = Checkout(
            installation, installation.context().read().require(Task, str(job.task))
        )
        if not (paths := list(checkout.changes_so_far().files)):
            return Finding(f"Task {job.task} changed no files.")
        graph = graph_of(Workspace(checkout.git), paths)
        return _reach(f"Task {job.task} changed {some_of(paths)}.", graph, paths)
    workspace = _workspace_of(installation, question.project)
    match job.verb:
        case Verb.AFFECTS:
            path = spoken.file_meant(graph := graph_of(workspace), question.text)
            return _reach(f"Say {some_of([path])} changes.", graph, [path])
        case Verb.HEALTH:
            return _health(installation, workspace, question)
        case Verb.REMEMBER:
            return _remember(workspace, question, "a chat" if job.chat else "a call")
        case _:
            return Finding(spoken.flows_in_words(question.project, workspace))


def _workspace_of(installation: Installation, name: str) -> Workspace:
    folder = project_named(installation, name).path.resolve()
    return Workspace(git_in(installation, folder, folder), installation.context().settings.secrets)


def _reach(opening: str, graph: Graph, paths: Sequence[str]) -> Finding:
    affected = graph.affected(paths)
    words = f"{opening} {reach_in_words(spoken.reach_of(affected))}"
    if graph.skipped:
        words += f" I could not read {some_of(list(graph.skipped))}."
    listed = affected.files[:_MOST_LISTED]
    more = [f"and {len(affected.files) - len(listed)} more"] * (listed != affected.files)
    return Finding(words, encodable("\n".join([*listed, *more])))


def _health(installation: Installation, workspace: Workspace, question: Question) -> Finding:
    workspace.require("health")
    if not question.afresh and (health := latest_health(workspace)):
        is_stale = health.fingerprint != workspace.sources.fingerprint()
    else:
        health, is_stale = _measure(installation, workspace, question.project), False
    return Finding(spoken.health_in_words(question.project, health, is_stale=is_stale))


def _measure(installation: Installation, workspace: Workspace, project: str) -> Health:
    """In the sandbox, since a task may have written what the tools will run."""
    if (turn := take_turn(installation.data_dir, workspace.root)) is None:
        raise RingbackError(f"I cannot measure {project} while something is working in it")
    try:
        with (
            turn,
            site_in(
                installation,
                in_place(installation, workspace.root),
                project_named(installation, project),
            ) as site,
        ):
            if site.sandbox is None:
                raise RingbackError("its machine has no sandbox; run: ringback workspace.health")

            def execute(command: str) -> int | None:
                ended = run_unattended(installation, site, command, project, is_owners=True)
                if ended.how != "done":
                    raise RingbackError(f"I could not measure {project}. {ended.account}")
                return ended.status

            return measure_health(workspace, Shell(execute, site.places.scratch[0]))
    finally:
        installation.wakeups.wake(Topic.WORKER)  # A task may be waiting for its turn.


def _remember(workspace: Workspace, question: Question, source: str) -> Finding:
    """The owner's own words need no accepting. They are said back, in case they were misheard."""
    added = Memory(workspace).add(question.kind, question.text, source=source, accepted=True)
    entry, how = added.entry, "now has" if added.is_new else "already has"
    words = f"{question.project} {how} this {entry.kind}: {sentence(entry.text)}"
    return Finding(
        words + " It resembles an earlier entry, which still stands." * bool(added.resembles)
    )

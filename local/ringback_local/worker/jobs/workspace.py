"""Carries out the jobs that put a question from a call or a chat to a project's workspace."""

from collections.abc import Sequence

from ringback_local.changes.diff import some_of
from ringback_local.changes.task_changes import TaskChanges, git_in, project_named
from ringback_local.copies.lifecycle import copy_in_use
from ringback_local.machine.installation import Installation
from ringback_local.worker.jobs.changes import files_so_far
from ringback_local.worker.sandboxed_command import trial_of
from ringback_local.workspace import spoken
from ringback_local.workspace.code_answers import graph_of
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.knowledge.memory import Memory
from ringback_local.workspace.shell import Shell
from ringback_local.workspace.testing.health import Health, latest_health, measure_health
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, JobResult, Verb
from ringback_runtime.jobs.workspace import Question
from ringback_runtime.tasks.evidence import reach_in_words
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import encodable
from ringback_runtime.text.wording import sentence

_MOST_LISTED = 40


def consult(installation: Installation, job: Job) -> JobResult:
    """Answers a workspace job: what a change affects, health or flows, or a thing to remember."""
    question = Question.model_validate_json(job.arguments)
    if job.task:
        task = installation.context().read().require(Task, str(job.task))
        changes = TaskChanges(installation, task)
        if not (paths := changes.named(files_so_far(changes))):
            return JobResult(f"Task {job.task} changed no files.")
        if copy := copy_in_use(changes):
            graph = graph_of(Workspace(copy.git, cache=copy.workspace_cache), paths)
        else:
            graph = graph_of(Workspace(git_in(installation, changes.path)), paths)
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
            return JobResult(spoken.flows_in_words(question.project, workspace))


def _workspace_of(installation: Installation, name: str) -> Workspace:
    folder = project_named(installation, name).path.resolve()
    return Workspace(git_in(installation, folder), installation.context().settings.secrets)


def _reach(opening: str, graph: Graph, paths: Sequence[str]) -> JobResult:
    """Returns a result that says, after `opening`, which files depend on these paths."""
    affected = graph.affected(paths)
    words = f"{opening} {reach_in_words(spoken.reach_of(affected))}"
    if graph.skipped:
        words += f" I could not read {some_of(list(graph.skipped))}."
    listed = affected.files[:_MOST_LISTED]
    left_out = len(affected.files) - len(listed)
    more = [f"and {left_out} more"] if left_out else []
    return JobResult(words, encodable("\n".join([*listed, *more])))


def _health(installation: Installation, workspace: Workspace, question: Question) -> JobResult:
    """Reports a project's last measured health, or measures it if there is none or if asked to."""
    workspace.require("health")
    if not question.afresh and (health := latest_health(workspace)):
        is_stale = health.fingerprint != workspace.sources.fingerprint()
    else:
        health, is_stale = _measure(installation, workspace, question.project), False
    return JobResult(spoken.health_in_words(question.project, health, is_stale=is_stale))


def _measure(installation: Installation, workspace: Workspace, project: str) -> Health:
    """Measures a project's health by running its tools in a throwaway copy.

    That is done in the sandbox, since a task may have written what the tools will run.
    """
    with trial_of(TaskChanges.of_no_task(installation, project)) as trial:

        def execute(command: str) -> int | None:
            if (ended := trial.run(command)).how != "done":
                raise RingbackError(f"I could not measure {project}. {ended.account}")
            return ended.status

        return measure_health(workspace, Shell(execute, trial.site.places.scratch[0]))


def _remember(workspace: Workspace, question: Question, source: str) -> JobResult:
    """Adds the owner's words to the workspace's memory, as an entry that needs no accepting.

    They are said back, in case they were misheard.
    """
    added = Memory(workspace).add(question.kind, question.text, source=source, accepted=True)
    entry, how = added.entry, "now has" if added.is_new else "already has"
    words = f"{question.project} {how} this {entry.kind}: {sentence(entry.text)}"
    if added.resembles:
        words += " It resembles an earlier entry, which still stands."
    return JobResult(words)

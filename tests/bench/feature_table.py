"""The features that `features.py` times, and how each way asks for them.

In a request, `$task` is the latest task, `$code` its request, `$n` a new number, `$file` one of the
files that tasks edit, `$word` a common word of the history, and `$spare` a folder for output.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    name: str
    answer: str
    """A pattern that each way's answer matches."""
    terminal: str = ""
    chat: str = ""
    call: str = ""
    page: str = ""
    """A screen. Without one, the page's chat is sent the words of `chat`."""
    api: str = ""
    baseline: str = ""
    """A plain command that does the least that the feature could."""
    is_bulky: bool = False
    """Whether it works through the whole input. It is then timed once, and has no target."""

    def words_for(self, way):
        return getattr(self, way) or (self.chat if way == "page" else "")


def on_task(name, answer, word, action, **more):
    call = action + ' {"task_id": $task}'
    ways = {"terminal": f"task.{word} $task", "chat": f"{word} $task", "call": call}
    return Feature(name, answer, **ways | more)


def in_workspace(words, answer, **more):
    return Feature(f"`workspace.{words.split()[0]}`", answer, f"workspace.{words}", **more)


REACH = r"reaches|\.(py|[jt]sx?|go)\b"
WORK = '{"project": "orchard", "description": "edit $n"}'
TASK = Feature(
    "A task that edits, to its result",
    "Edited $n",
    "task.start 'edit $n'",
    "/new edit $n",
    f"dispatch_task {WORK}",
    api=f"/v1/tasks {WORK}",
    baseline="git worktree add --quiet --detach $spare/$n",
)
FIRST_TASK = Feature("The project's first task", TASK.answer, chat=TASK.chat, is_bulky=True)
FIRST_INDEX = Feature("The first index", "", "workspace.map", is_bulky=True)
EXPORT = Feature(
    "`export`", "Exported", "export $spare/$n.zip", baseline="gzip -1c $database", is_bulky=True
)
COMMIT_SCAN = Feature(
    "The scan of a commit", r"\w", "workspace.scan --staged --secrets", baseline="git diff --cached"
)
ALLOW = Feature("From Allow to the task's result", TASK.answer, "", "yes $code", TASK.call)
STOP = on_task("Stop", "stopped|cancelled", "cancel", "cancel_task", chat="stop $task")

FEATURES = (
    Feature(
        "The least that a way can do",
        "orchard|openapi|focus",
        "project.list",
        "projects",
        "list_projects",
        api="/v1/openapi.json",
        baseline="$python -c 'import invoke, pydantic.main, rich.table, sqlite3'",
    ),
    TASK,
    Feature(
        "A task's result",
        r"Edited \d+",
        "task.show $task",
        "status $task",
        'get_task_result {"task_id": $task}',
        '#task {"id": $task}',
        "/v1/tasks/$task",
    ),
    Feature("The tasks", r"edit \d+", "task.list", "tasks", "list_tasks", "#tasks", "/v1/tasks"),
    Feature("Home", r"edit \d+", page="#home"),
    on_task(
        "Diff",
        r'lines? added|"added": [1-9]',
        "diff",
        "show_diff",
        page='#review {"task": $task}',
        baseline="git diff",
    ),
    Feature(
        "What a change reaches",
        REACH,
        "workspace.changed",
        "affects $task",
        'what_it_affects {"task_id": $task}',
        baseline="git status --short",
    ),
    on_task("The check, of `true`", "pass", "check", "run_check"),
    Feature("A report's link", "https://", "task.link $task", "report $task"),
    on_task("Undo", "is undone", "undo", "undo_task", baseline="git stash"),
    on_task("Redo", "are back", "redo", "redo_task", baseline="git stash pop"),
    on_task("Keep", "committed", "keep", "keep_changes", baseline="git commit -a -m $n"),
    Feature(
        "A task's conversation", "Edited", "task.export $task", page='#transcript {"task": $task}'
    ),
    Feature(
        "The approvals",
        'waiting|approvals|"requests"',
        "approvals.list",
        "approvals",
        "list_pending_approvals",
        "#requests",
    ),
    ALLOW,
    STOP,
    Feature("Recall", "$word", "recall $word", "recall $word", 'recall {"query": "$word"}'),
    Feature("The schedules", "prune", "schedule.list", "schedules", "list_schedules"),
    Feature(
        "Desk sessions",
        "Count the crates",
        "session.list",
        "sessions",
        "list_sessions",
        "#sessions",
    ),
    Feature("Settings", "quiet.hours", "config.list", "settings", "list_settings"),
    Feature("Tools", "tool", "tools", "tools", "list_tools"),
    Feature("Spending", "claude", "task.usage", page="#spend"),
    Feature("The page and its scripts", "Ringback", page="/"),
    Feature("The calls", "calls", page="#calls"),
    Feature("A transcript", "caller", page='#call {"call": "CA1"}'),
    Feature("Status", "running|taking tasks", "status", page="#health"),
    Feature("`audit`", "task", "audit"),
    Feature("`memory.show`", "$word", "memory.show"),
    Feature("`policy.check`", "ask|confirm", "policy.check --command 'git push origin main'"),
    Feature("`service.logs`", "", "service.logs"),
    Feature("`forget`", "nothing|no ", "forget --text 'never said' --yes"),
    EXPORT,
    Feature("`import`", "Imported", "RINGBACK_DATA_DIR=$spare/$n import $archive", is_bulky=True),
    Feature(
        "What a file reaches",
        REACH,
        "workspace.affected $file",
        "affects $file",
        'what_it_affects {"file": "$file"}',
    ),
    Feature(
        "Health, with no tools to run",
        "overall|healthy|warnings",
        "workspace.health",
        "/health orchard now",
        'project_health {"afresh": true}',
    ),
    Feature("Health, as last measured", "healthy|warnings", "", "health", "project_health"),
    Feature(
        "Remember for a project",
        r"crates?.\d+",
        "workspace.remember lesson 'Crate $n is full'",
        "/remember Crate $n is full",
        'remember_for_project {"text": "Crate $n is full"}',
    ),
    Feature("The flows", "refunds", "workspace.flows", "flows", "flow_status"),
    in_workspace("map", r"\w"),
    in_workspace("find test", r":\d+", baseline="git grep --count test"),
    in_workspace("callers get", r":\d+|Nothing"),
    in_workspace("cycles", r"\w"),
    in_workspace("orphans", r"\w"),
    in_workspace("search crate", "crate"),
    in_workspace("brief --request crate", "crate"),
    in_workspace("draft-wiki", r"\w"),
    in_workspace("check", r"\w"),
    in_workspace("dashboard", "dashboard"),
    in_workspace("scan", r"\w", baseline="git grep -ciE 'secret|token|password'", is_bulky=True),
    COMMIT_SCAN,
)

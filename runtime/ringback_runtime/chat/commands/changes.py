"""The chat commands that show, check, keep and undo a task's changes."""

from ringback_runtime.chat.commands.command import A_NUMBER, Command, on_task

COMMANDS = {
    name: Command(run, f"{name} [N]", summary, A_NUMBER, in_groups=False)
    for name, run, summary in (
        ("diff", on_task("show_diff", mentions=True), "shows what a task changed"),
        ("check", on_task("run_check", is_slow=True, mentions=True), "runs the project's check"),
        ("proof", on_task("get_task_proof", is_slow=True, mentions=True), "gives a task's proof"),
        ("keep", on_task("keep_changes", mentions=True), "commits a task's changes"),
        ("undo", on_task("undo_task"), "puts a task's files back"),
        ("report", on_task("send_report", mentions=True), "sends a link to a task's report"),
        ("redo", on_task("redo_task"), "undoes an undo"),
        ("ignored", on_task("bring_ignored_files"), "applies its changes to ignored files"),
        ("pr", on_task("open_pull_request", is_slow=True), "opens a pull request"),
    )
}

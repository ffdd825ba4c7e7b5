"""The chat command that merges a task's pull request."""

from ringback_runtime.chat.commands.command import A_NUMBER, Command, on_task

COMMANDS = {
    "merge": Command(
        on_task("merge_pull_request"),
        "merge [N]",
        "merges a task's pull request, once you confirm",
        A_NUMBER,
        in_groups=False,
    ),
}

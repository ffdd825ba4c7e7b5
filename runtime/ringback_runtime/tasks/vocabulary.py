"""Lists the words that a speech recogniser should expect."""

from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import project_names

_MOST_PROJECTS = 100
CODING_WORDS = (
    *("commit", "push", "pull request", "rebase", "branch", "main", "merge", "revert", "undo"),
    *("diff", "lint", "pytest", "test suite", "changelog", "endpoint", "TypeScript"),
    *("task", "Claude", "Codex"),
)


def expected_words(view: Transaction, *, with_projects: bool) -> list[str]:
    """Returns hints for a speech recogniser: coding terms and, if asked for, project names.

    A recogniser can be coaxed into repeating its hints, so project names are only for a caller who
    may know them.
    """
    return [*CODING_WORDS, *(project_names(view)[:_MOST_PROJECTS] if with_projects else [])]

"""Says why a check failed: which tests, how it went before the task, and what was refused."""

from collections.abc import Sequence

from ringback_local.agents.protocol import Ended
from ringback_local.agents.shell import GAP
from ringback_local.checks.launch import failing_tests
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.evidence import Check
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import shortened

NOTHING_CHANGED = Check(result=None, remark="this run changed no files")
NOTHING_BUT_IGNORED_CHANGED = Check(result=None, remark="this run changed no file that git sees")

_MOST_NAMED = 3


def explained(
    check: Check,
    ended: Ended,
    before: Ended | None,
    withheld: Sequence[str],
    *,
    is_limited: bool = False,
) -> Check:
    """Returns the check with an explanation: what failed, and what the sandbox kept from it.

    `before` is the same command's run without the task's changes. A pass is explained only if it
    skipped tests, as suites do for want of a database. `is_limited` is for a group's task, which
    goes without what the owner opened for their own.
    """
    if check.result != "failed" and not check.skipped:
        return check
    names = failing_tests(ended.account) if check.result == "failed" else []
    is_cut = GAP in ended.account
    said = []
    if names:
        label = "Failing, at least" if is_cut else "Failing"
        said.append(f"{label}: {some_tests(names, check.failing)}.")
    if before and before.how == "done":
        said.append(_compared([] if is_cut or GAP in before.account else names, before))
    if ports := some_tests(list(map(str, ended.refused_ports))):
        said.append(
            f"The sandbox refused port {ports}, which the project's ports setting can open."
        )
    if hosts := some_tests(ended.refused_hosts):
        said.append(f"It was refused {hosts}.")
    may_lack_them = check.result == "failed" and (not before or before.status != 0)
    if may_lack_them and (files := some_tests(likeliest_first(withheld, ended.account))):
        said.append(f"It ran without {files}, which the project's readable setting can give it.")
    if is_limited and (may_lack_them or ports):
        said.append(
            "A group's task has the owner's readable files, ports, downloads and untracked files"
            " beside the project only if shared_with_groups is on."
        )
    return check.model_copy(update={"explanation": " ".join(said)})


def likeliest_first(withheld: Sequence[str], output: str) -> list[str]:
    """Sorts the files that a check ran without: first those that its output names, then `.env`."""

    def unlikeliness(path: str) -> tuple[bool, bool, int]:
        name = path.rpartition("/")[2]
        return name not in output, not name.startswith(".env"), len(path)

    return sorted(withheld, key=unlikeliness)


def require_set_up(ended: Ended) -> None:
    """Raises, quoting the last line of output, unless the project's setup command succeeded."""
    if ended.how != "done" or ended.status != 0:
        last = ended.account.strip().rpartition("\n")[2].rstrip(".") or "it printed nothing"
        raise RingbackError(f"the project's setup command failed ({shortened(last, 200)})")


def _compared(names: list[str], before: Ended) -> str:
    """Returns a sentence that compares the failing tests with the check's run before the task."""
    if before.status == 0:
        return "It passed before the task."
    earlier = failing_tests(before.account)
    if names and earlier and (new := [each for each in names if each not in earlier]):
        return f"It failed before the task too, but not in {some_tests(new)}."
    if names and names == earlier:
        return "It failed before the task too, in the same tests."
    return "It failed before the task too."


def some_tests(names: Sequence[str], at_least: int = 0) -> str:
    """Lists a few names for a sentence and counts the rest, of which the total is `at_least`.

    Unlike files, tests are named by output that a task could forge, so each is kept short.
    """
    shown = [shortened(visible(each), 80) for each in names[:_MOST_NAMED]]
    more = max(len(names), at_least) - len(shown)  # Two tests can have one name.
    if more > 0:
        shown.append(f"{more} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))

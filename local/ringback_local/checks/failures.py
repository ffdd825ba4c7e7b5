"""Says why a check failed: which tests, how it went before the task, and what was refused."""

import re
from collections.abc import Sequence

from ringback_local.agents.protocol import Ended
from ringback_local.agents.shell import GAP
from ringback_local.checks.launch import failing_tests
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.evidence import Check
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import shortened

NOTHING_CHANGED = Check(result=None, remark="this run changed no files")

_MOST_NAMED = 3


def explained(check: Check, ended: Ended, before: Ended | None, withheld: Sequence[str]) -> Check:
    """A pass is explained only if it skipped tests, as suites do for want of a database."""
    if check.result != "failed" and not check.skipped:
        return check
    names = failing_tests(ended.account) if check.result == "failed" else []
    is_cut = GAP in ended.account
    said = [f"Failing{', at least' * is_cut}: {_some(names, check.failing)}."] * bool(names)
    if before and before.how == "done":
        said.append(_compared([] if is_cut or GAP in before.account else names, before))
    if ports := _some(list(map(str, ended.refused_ports))):
        said.append(
            f"The sandbox refused port {ports}, which the project's ports setting can open."
        )
    if hosts := _some(ended.refused_hosts):
        said.append(f"It was refused {hosts}.")
    may_lack_them = check.result == "failed" and (not before or before.status != 0)
    if may_lack_them and (files := _some([each for each in withheld if _is_env(each)])):
        said.append(f"It ran without {files}, which the project's readable setting can give it.")
    return check.model_copy(update={"explanation": " ".join(said)})


def require_set_up(ended: Ended) -> None:
    if ended.how != "done" or ended.status != 0:
        last = ended.account.strip().rpartition("\n")[2].rstrip(".") or "it printed nothing"
        raise RingbackError(f"the project's setup command failed ({shortened(last, 200)})")


def _compared(names: list[str], before: Ended) -> str:
    if before.status == 0:
        return "It passed before the task."
    earlier = failing_tests(before.account)
    if names and earlier and (new := [each for each in names if each not in earlier]):
        return f"It failed before the task too, but not in {_some(new)}."
    return "It failed before the task too" + (
        ", in the same tests." if names == earlier != [] else "."
    )


def _is_env(path: str) -> bool:
    return bool(re.search(r"(^|/)\.env[^/]*$", path))


def _some(names: Sequence[str], at_least: int = 0) -> str:
    """Unlike files, tests are named by output that a task could forge, so each is kept short."""
    shown = [shortened(visible(each), 80) for each in names[:_MOST_NAMED]]
    more = max(len(names), at_least) - len(shown)  # Two tests can have one name.
    shown += [f"{more} more"] * (more > 0)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))

"""Starts a check, and turns how it ended into evidence."""

import re

from ringback_local.agents.protocol import Ended, Launch, Start
from ringback_local.agents.shell import GAP
from ringback_local.agents.site import Site
from ringback_local.checks.counts import count_skipped, count_tests
from ringback_local.copies.view import View
from ringback_runtime.settings.schema import Settings
from ringback_runtime.tasks.evidence import Check

NO_CHECK = Check(result=None, remark="the project has no check command")

_NOT_FOUND = 127
_IN_PARTS = re.compile(r"^(?:test result:|=== RUN)", re.M)
"""Cargo and Go give no total, so a part of their output would count too few."""


def launch_of(command: str, site: Site, settings: Settings) -> Launch:
    start = Start(
        project=site.places.project,
        run_folder=site.run_folder,
        prompt=_in_copy(command, site.view),
        view=site.view,
        sandbox=site.sandbox,
        options={"seconds": settings.check_timeout_seconds},
    )
    return Launch(f"{__package__}.driver", site.environment | {"CI": "1", "NO_COLOR": "1"}, start)


def _in_copy(command: str, view: View) -> str:
    """Where the copy has another path, the owner's folder is not there to be named."""
    whole_path = rf"(?<![\w./-]){re.escape(str(view.original))}(?![\w.-])"
    return re.sub(whole_path, lambda _: str(view.top), command)


def check_of(ended: Ended) -> Check:
    """Only the exit status decides. The counts are read from output that a task could forge."""
    if ended.how != "done":
        return Check(
            result=None, remark=f"the check could not be run ({ended.account.rstrip('.')})"
        )
    if ended.status is None:
        return Check(result="failed", remark="it ran out of time")
    if ended.status == _NOT_FOUND:
        return Check(result="failed", remark="a program that it needs was not found")
    counted = "" if GAP in ended.account and _IN_PARTS.search(ended.account) else ended.account
    failing, total = count_tests(counted)
    return Check(
        result="failed" if ended.status else "passed",
        failing=failing,
        total=total,
        skipped=count_skipped(counted),
    )

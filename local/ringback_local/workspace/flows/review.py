"""Has a second agent, which can only read, review a flow's change against its criteria."""

from typing import ClassVar

from pydantic import BaseModel, Field

from ringback_local.agents.builtin.read_only import List, Skim, run_read_only
from ringback_local.agents.instructions import change_to_review
from ringback_local.agents.toolkit.tool import Tool, ToolContext, Words
from ringback_local.machine.installation import Installation
from ringback_local.workspace.flows.flow import Flow, Remark, Review, changing, open_flow
from ringback_local.workspace.folder import Workspace
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.review import Severity
from ringback_runtime.text.literal import encodable, visible

_LONGEST_DIFF = 300_000
_TOO_LONG = "The diff is too long to give here, so read the files."
_CONCLUDE = (
    "Then call `conclude`, even with no findings. Nobody reads your last message, so keep it to a"
    " word."
)
_WITHHELD = "(Its words are withheld, because the scan objected to them.)"


# One finding, as the reviewer hands it in. A docstring would change the schema that it is sent.
class _Finding(BaseModel):
    severity: Severity
    where: str = Field(max_length=300, description="A path, and a line if there is one.")
    text: Words = Field(max_length=1000)


def review_flow(installation: Installation, workspace: Workspace, name: str) -> float:
    """Has an agent review a flow, saves its findings, and returns the cost in dollars."""
    flow, fingerprint = open_flow(workspace, name), workspace.sources.fingerprint()
    concluded: list[list[_Finding]] = []

    class Conclude(Tool):
        """Hands in the review. Call it once, with no findings if there are none."""

        name: ClassVar = "conclude"
        findings: list[_Finding] = Field(max_length=30)

        async def use(self, context: ToolContext) -> str:
            concluded.append(self.findings)
            return "Noted."

    tools = (List, Skim, Conclude)
    brief = installation.context().redact(_brief(workspace, flow))
    reading = run_read_only(installation, workspace.root, "review", brief, tools)
    if not concluded:
        raise RingbackError(
            f"the reviewer did not conclude. {reading.stopped_because}".rstrip(". ")
        )
    remarks = [_remark(workspace, each) for findings in concluded for each in findings]
    with changing(workspace, name) as now:
        if now.review and now.review.fingerprint == fingerprint:
            # Asking again until a reviewer misses a fault must not clear it.
            said = {(each.where, each.text) for each in now.review.findings}
            remarks = now.review.findings + [r for r in remarks if (r.where, r.text) not in said]
        now.review = Review(fingerprint=fingerprint, findings=remarks)
    return reading.usd


def _brief(workspace: Workspace, flow: Flow) -> str:
    """Returns the reviewer's prompt: the flow's criteria, the changed files and the diff."""
    sources = workspace.sources
    if not (changed := sources.changed_since(flow.base)):
        raise RingbackError("nothing has changed since the flow began")
    diff = sources.diff_since(flow.base)
    new = set(sources.new_since(flow.base))
    listed = "\n".join(f"{path} (new: read it)" if path in new else path for path in changed)
    parts = (
        f"Review the flow {flow.name}. Its acceptance criteria:\n{flow.listed_criteria}",
        change_to_review(listed, diff if len(diff) <= _LONGEST_DIFF else None, _TOO_LONG),
        _CONCLUDE,
    )
    return encodable("\n\n".join(parts))


def _remark(workspace: Workspace, finding: _Finding) -> Remark:
    """Makes a reviewer's finding safe to save: redacted, and withheld if the scan flags it."""
    where, text = (visible(workspace.redact(each)) for each in (finding.where, finding.text))
    if workspace.scanner.hits(f"{where}\n{text}"):
        text = _WITHHELD
        if workspace.scanner.hits(where):
            where = ""
    return Remark(severity=finding.severity, where=where, text=text)

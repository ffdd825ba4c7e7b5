"""Has the read-only agent draft a brief for each project in one folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from ringback_local.agents.builtin.read_only import List, Skim, run_read_only
from ringback_local.agents.toolkit.tool import PathName, Tool, ToolContext, Words
from ringback_local.machine.guarded_files import ToolError
from ringback_local.machine.installation import Installation
from ringback_runtime.text.literal import visible

_MOST_DRAFTS, _LONGEST_DRAFT = 30, 1000


@dataclass
class Drafts:
    """The briefs that the agent drafted, by project folder, with the cost and any early stop."""

    briefs: dict[Path, str] = field(default_factory=dict)
    refused: list[Path] = field(default_factory=list)
    """Paths outside the folder for which the agent proposed a brief."""
    usd: float = 0
    stopped_because: str = ""


def propose_briefs(installation: Installation, folder: Path) -> Drafts:
    """Has the read-only agent look through `folder`, and returns the project briefs it proposes."""
    drafts, redact = Drafts(), installation.context().redact

    class Propose(Tool):
        """Puts a brief to the owner, who decides whether to keep it."""

        name: ClassVar = "propose"
        path: PathName
        """The project's own folder."""
        brief: Words = Field(max_length=_LONGEST_DRAFT)

        async def use(self, context: ToolContext) -> str:
            _, leads_to = context.places.forms(self.path)
            if len(drafts.briefs) + len(drafts.refused) >= _MOST_DRAFTS:
                raise ToolError("That is enough of them.")
            if not leads_to.is_relative_to(context.places.project):
                drafts.refused.append(leads_to)
            project = await context.permitted("read", self.path)
            if not (project.is_dir() and str(project).isprintable()):
                raise ToolError("That is not a folder, or its name cannot be shown.")
            drafts.briefs[project] = visible(redact("\n".join(self.brief.strip().splitlines())))
            return "Noted."

    reading = run_read_only(
        installation, folder, "briefs", "Draft the briefs.", (List, Skim, Propose)
    )
    drafts.usd, drafts.stopped_because = reading.usd, reading.stopped_because
    return drafts

"""The result of a workspace query, shared by the terminal commands and the MCP server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Answer:
    """The result of a workspace query, both as data for JSON output and as lines of text."""

    data: object
    lines: Sequence[str]
    """The result as text, for a person or an agent to read."""
    empty: str = "Nothing."
    """The text to show when there are no lines."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The reason why each file that could not be used was left out, by path."""
    is_failure: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.lines) or self.empty

    @property
    def warnings(self) -> list[str]:
        """Returns a sentence for each file that was skipped."""
        return [f"Skipped {path}, which {why}." for path, why in self.skipped.items()]

"""What a question to a workspace comes to, whichever way it was asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Answer:
    data: object
    lines: Sequence[str]
    """For a person or an agent to read."""
    empty: str = "Nothing."
    skipped: Mapping[str, str] = field(default_factory=dict)
    is_failure: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.lines) or self.empty

    @property
    def warnings(self) -> list[str]:
        return [f"Skipped {path}, which {why}." for path, why in self.skipped.items()]

"""Records and words a second opinion: which task it is on, and what the reviewer found."""

from typing import Literal

from pydantic import BaseModel

from ringback_runtime.store.records import Prose
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import counted, shortened

Severity = Literal["blocking", "minor"]

_MOST_EXPLAINED, _LONGEST_NAME = 3, 80


class Finding(BaseModel):
    """One thing that a reviewer holds to be wrong, and where."""

    severity: Severity
    file: Prose | None
    line: int | None
    text: Prose
    doubt: Prose = ""
    """Ringback's own words, if the file or the line is not there."""


class Review(BaseModel):
    """What makes a task the review of another. Such a task can only ever read."""

    of: int
    authors: list[str]
    """The agents that made the change. What they may not read is closed to the reviewer too."""
    chooses_agent: bool = False
    """Whether its machine, which alone knows what is set up, has yet to choose the reviewer."""
    findings: list[Finding] | None = None
    """None until the reviewer has listed some, or said that it has none."""
    left_out: int = 0
    """How many more it listed than can be kept."""
    is_sent: bool = False

    @property
    def can_be_sent(self) -> bool:
        return bool(self.findings) and not self.is_sent


def review_in_words(review: Review, number: int, agent: str) -> str:
    """Describes the outcome of the review that is task `number`."""
    opening = f"It reviewed task {review.of} with {agent}"
    if review.findings is None:
        return f"{opening}, but gave no list of findings that I could check, so read its answer."
    if not review.findings:
        return f"{opening}, and has no findings."
    blocking = sum(each.severity == "blocking" for each in review.findings)
    count = counted(len(review.findings), "finding").lower()
    said = [f"{opening}, and has {count}: {blocking or 'none'} blocking."]
    if review.left_out:
        said.append(f"I left out {review.left_out} more.")
    doubted = list({each.doubt: each for each in review.findings if each.doubt}.values())
    doubted.sort(key=lambda each: each.file is not None)
    said += [each.doubt for each in doubted[:_MOST_EXPLAINED]]
    if more := [_place_of(each) for each in doubted[_MOST_EXPLAINED:]]:
        said.append(f"Nor could I find {', '.join(more)}.")
    if not doubted:
        said.append("Each file and line that it names exists.")
    if review.is_sent:
        said.append(f"Task {review.of} has been sent them.")
    else:
        said.append(f'To pass them to task {review.of}, send "findings {number}".')
    return " ".join(said)


def file_in_words(file: str) -> str:
    """Returns a name that a reviewer wrote, in a form that cannot pass for Ringback's words."""
    name = shortened(" ".join(visible(file).replace('"', "'").split()), _LONGEST_NAME)
    return f'"{name}"' if " " in name else name


def _place_of(finding: Finding) -> str:
    name = file_in_words(finding.file or "")
    return f"a line for {name}" if finding.line is None else f"{name}:{finding.line}"


def listed(findings: list[Finding]) -> str:
    """Returns findings one to a line, each with any doubt of Ringback's about its place."""
    lines = []
    for each in findings:
        place = ":".join(str(part) for part in (each.file, each.line) if part is not None)
        doubt = f" (Ringback: {each.doubt})" if each.doubt else ""
        lines.append(f"- {': '.join(filter(None, (each.severity, place, each.text)))}{doubt}")
    return "\n".join(lines)

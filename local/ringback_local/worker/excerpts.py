"""Makes an agent's texts fit for its task's transcript: redacted, visible and of bounded size.

Half of a secret would not be recognised. So each text is redacted before it is cut here, and is
trimmed wherever it was cut on its way, or has yet to arrive.
"""

import re

from ringback_local.agents.protocol import LONGEST_TEXT
from ringback_local.agents.toolkit.text import clipped
from ringback_runtime.tasks.commit_message import without_blocks
from ringback_runtime.text.fragments import after_cut, before_cut
from ringback_runtime.text.literal import legible, visible
from ringback_runtime.text.redactor import Redactor

LONGEST_OUTPUT = 6000

_LONGEST_WORDS = 50_000
_MOST_BYTES_OF_WORDS = 150_000  # Two such messages must fit in one record.
_LONGEST_SUBJECT = 2000
_LONGEST_LINE = 120
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}[mK]")
_EARLIER_CUT = re.compile(
    r"""
    ( \n\[Some[ ]output[ ]is[ ]left[ ]out\.\]\n                     # Ringback's shell
    | [ ]\[\d+[ ]characters[ ]are[ ]left[ ]out\][ ]                 # Ringback's other tools
    | \n{0,2}\.{3}[ ]\[\d+[ ](?:characters|lines)[ ]truncated\][ ]\.{3}\n{0,2}  # Claude Code
    | \n\.{3}\n</persisted-output>
    )
    """,
    re.VERBOSE,
)
_REST_IS_CUT = " [The rest is left out.]"


class Excerpts:
    """Gives each kind of text as it is stored."""

    def __init__(self, redact: Redactor) -> None:
        self._redact = redact

    def words(self, text: str) -> str:
        """Returns a message without the blocks that the agent wrote for Ringback."""
        lines = without_blocks(self._redacted(text)).strip().split("\n")
        shown = "\n".join(map(legible, lines))
        fits = len((kept := clipped(shown, _LONGEST_WORDS)).encode()) <= _MOST_BYTES_OF_WORDS
        return kept if fits else clipped(shown, _MOST_BYTES_OF_WORDS // 4)

    def draft(self, text: str) -> str:
        """Returns as much of an unfinished message as stays safe, whatever follows it."""
        return self.words(before_cut(_plain(text), self._redact))

    def output(self, text: str) -> str:
        return clipped(self._exact(text), LONGEST_OUTPUT)

    def subject(self, text: str) -> str:
        return clipped(self._exact(text), _LONGEST_SUBJECT)

    def line(self, text: str) -> str:
        """Returns a name or label on one short line."""
        line = " ".join(self._exact(text).split())
        return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 3]}..."

    def _exact(self, text: str) -> str:
        return "\n".join(map(visible, self._redacted(text).split("\n")))

    def _redacted(self, text: str) -> str:
        """Returns a text without secrets, or the parts of any that stand at an earlier cut."""
        parts = _EARLIER_CUT.split(_plain(text))
        if len(text) >= LONGEST_TEXT:
            parts += [_REST_IS_CUT, ""]
        for index in range(0, len(parts), 2):
            part = parts[index]
            if index < len(parts) - 1:
                part = before_cut(part, self._redact)
            parts[index] = after_cut(part, self._redact) if index else self._redact(part)
        return "".join(parts)


def _plain(text: str) -> str:
    """Returns text without a terminal's colours, which could stand in the middle of a secret."""
    return _COLOUR.sub("", text).replace("\r\n", "\n")

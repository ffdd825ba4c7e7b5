"""Fifty made-up coding requests, said in turn by two synthetic voices.

A bar in the list shows where a caller might stop to think.
"""

from dataclasses import dataclass
from pathlib import Path

from tests.support.aloud import quiet, spoken


@dataclass(frozen=True)
class Request:
    start: str
    end: str
    voice: int

    @property
    def text(self):
        return f"{self.start} {self.end}"

    def whole(self):
        return spoken(self.text, self.voice)

    def with_pause(self, seconds):
        return spoken(f"{self.start},", self.voice) + quiet(seconds) + spoken(self.end, self.voice)


_LINES = Path(__file__).with_suffix(".txt").read_text().splitlines()
REQUESTS = [Request(*line.split(" | "), number % 2) for number, line in enumerate(_LINES)]

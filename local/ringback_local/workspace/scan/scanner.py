"""Scans one text. A hit quotes none of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ringback_local.workspace.scan.credentials import holds_credential
from ringback_local.workspace.scan.orders import gives_orders
from ringback_local.workspace.scan.personal import personal_data
from ringback_runtime.text.redactor import Redactor

Kind = Literal["secret", "personal", "injection"]


@dataclass(frozen=True, order=True)
class Hit:
    line: int
    kind: Kind
    what: str


@dataclass(frozen=True)
class Scanner:
    redact: Redactor
    allowed: Sequence[str] = ()

    def hits(self, text: str) -> list[Hit]:
        text = self._without_allowed(text)
        personal = (Hit(line, "personal", what) for line, what in personal_data(text))
        return sorted({*self._secrets(text), *personal, *_injected(text)})

    def secrets(self, text: str) -> list[Hit]:
        return list(self._secrets(self._without_allowed(text)))

    def _secrets(self, text: str) -> Iterator[Hit]:
        for line in _lines_where(partial(holds_credential, self.redact), text):
            yield Hit(line, "secret", "a credential")

    def _without_allowed(self, text: str) -> str:
        for value in self.allowed:
            text = text.replace(value, "\n" * value.count("\n"))
        return text


def _injected(text: str) -> Iterator[Hit]:
    for line in _lines_where(gives_orders, text):
        yield Hit(line, "injection", "what looks like an injected instruction")


def _lines_where(is_found: Callable[[str], object], text: str) -> list[int]:
    """It may run over the end of a line, so failing all else the first line stands for it."""
    if not is_found(text):
        return []
    lines = text.split("\n")
    alone = [number for number, line in enumerate(lines, 1) if is_found(line)]
    pairs = (n for n in range(1, len(lines)) if is_found("\n".join(lines[n - 1 : n + 1])))
    return alone or list(pairs) or [1]

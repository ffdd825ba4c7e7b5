"""Prints for people and for scripts. Text from users and agents is never taken as markup."""

import json
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ringback_runtime.text.literal import visible

_MOST_LAID_OUT = 200  # rich takes a third of a millisecond for each row.


def console() -> Console:
    """Returns a rich console that interprets no markup or emoji codes, and highlights nothing."""
    return Console(markup=False, highlight=False, emoji=False)


def say(text: str, style: str = "") -> None:
    """Prints text in a rich style, with any control characters made visible."""
    console().print(Text(visible(text), style), soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    """Prints rows under their headings, or the message `empty` if there are no rows."""
    cells = [[c if isinstance(c, Text) else visible(str(c)) for c in row] for row in rows]
    if len(cells) > _MOST_LAID_OUT:
        _print_plainly([headings, *([" ".join(str(c).split()) for c in row] for row in cells)])
        return
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in cells:
        table.add_row(*row)
    console().print(table if cells else empty)


def _print_plainly(rows: Sequence[Sequence[str]]) -> None:
    """Prints each row on one line, in columns, and leaves any wrapping to the terminal."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())

"""Prints for people and for scripts. Text from users and agents is never taken as markup."""

import json
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ringback_runtime.text.literal import visible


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
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(each if isinstance(each, Text) else visible(str(each)) for each in row))
    console().print(table if table.row_count else empty)

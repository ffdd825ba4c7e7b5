"""Prints the demo as a play."""

from rich.table import Table
from rich.text import Text

from ringback_local.machine.console import console, say
from ringback_runtime.text.literal import visible

_STYLES = {"Ringback": "cyan", "You": "green", "Heard as": "dim"}


def scene(title: str) -> None:
    say(f"\n{title}", "bold")


def line(speaker: str, text: str) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(width=10, justify="right")
    grid.add_column(max_width=76)
    grid.add_row(Text(speaker, _STYLES[speaker]), Text(visible(text)))
    console().print(grid)

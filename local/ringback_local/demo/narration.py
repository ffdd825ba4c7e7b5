"""Prints the demo's headings and dialogue."""

from rich.table import Table
from rich.text import Text

from ringback_local.machine.console import console, say
from ringback_runtime.text.literal import visible

_STYLES = {"Ringback": "cyan", "You": "green", "Heard as": "dim"}


def heading(title: str) -> None:
    """Prints the title of the demo's next step."""
    say(f"\n{title}", "bold")


def line(speaker: str, text: str) -> None:
    """Prints what someone says, beside their name, with any hidden characters made visible."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(width=10, justify="right")
    grid.add_column(max_width=76)
    grid.add_row(Text(speaker, _STYLES[speaker]), Text(visible(text)))
    console().print(grid)

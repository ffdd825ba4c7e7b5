"""Renders the Markdown that a workspace generates, from the templates in `texts`."""

from importlib.resources import files

from jinja2 import Environment


def rendered(name: str, **values: object) -> str:
    """Returns the Jinja template `texts/NAME`, filled in with `values`."""
    text = (files(__package__) / "texts" / name).read_text("utf-8")
    return (
        Environment(trim_blocks=True, keep_trailing_newline=True).from_string(text).render(values)
    )

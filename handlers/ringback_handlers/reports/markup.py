"""Makes the report's pieces of HTML. Every text goes through `text`, so it stays text."""

from html import escape

from ringback_runtime.text.literal import visible


def text(words: str) -> str:
    """Escapes text for HTML, and makes its invisible characters visible."""
    return escape(visible(words))


def tagged(tag: str, words: str, css_class: str = "") -> str:
    """Returns the text, escaped, inside an HTML tag."""
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{tag}{attribute}>{text(words)}</{tag}>"


def paragraph(words: str, css_class: str = "words") -> str:
    """Returns the text as a paragraph, or "" if it is empty."""
    return tagged("p", words, css_class) if words else ""


def link(query: str, words: str, css_class: str = "") -> str:
    """Returns a link to another view of the same report, which a query names."""
    assert query.startswith("?")
    return f'<a class="{css_class}" href="{text(query)}">{text(words)}</a>'

"""Reads an agent's Markdown into styled spans.

Nothing is hidden: a link shows its address, and HTML, entities and backslashes are just text.
"""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ringback_runtime.text.spans import Span, Style, merged, text_of

_EMPHASES: dict[str, Style] = {"strong": "bold", "em": "italic", "s": "strike"}


class _Parser(MarkdownIt):
    """A Markdown parser that neither rewrites nor vets addresses, which are only ever shown."""

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True


_PARSER = _Parser("js-default").disable(["entity", "escape", "reference", "lheading"])


def parse(markdown: str) -> list[Span]:
    """Converts Markdown to styled spans, or to one plain span if it is nested too deeply."""
    lines = re.split(r"\r\n?|\n", markdown)
    try:
        return merged(_blocks(SyntaxTreeNode(_PARSER.parse(markdown)).children, lines, ""))
    except RecursionError:  # The parser limits how deep blocks go, but not emphasis.
        return [Span(markdown)]


def _blocks(
    nodes: Sequence[SyntaxTreeNode], lines: list[str], indent: str, gap: str = "\n\n"
) -> Iterator[Span]:
    """Yields the spans of a series of Markdown blocks, with `gap` between the blocks."""
    for position, node in enumerate(nodes):
        if position:
            yield Span(gap)
        yield from _block(node, lines, indent)


def _block(node: SyntaxTreeNode, lines: list[str], indent: str) -> Iterator[Span]:
    """Yields the spans of one Markdown block, such as a paragraph, list or table.

    `lines` are those of the source, from which a table is shown as it was written.
    """
    match node.type:
        case "paragraph":
            yield from _inline(node.children, "plain")
        case "heading":
            yield from _inline(node.children, "bold")
        case "fence" | "code_block":
            yield _code(node.info.strip(), node.content)
        case "table" if node.map:  # No provider draws one, but a fixed width lines it up.
            yield Span("\n".join(lines[slice(*node.map)]), "block")
        case "bullet_list" | "ordered_list":
            yield from _blocks(node.children, lines, indent, "\n")
        case "list_item":
            bullet = "+" if node.markup == "+" else "•"  # It may be a line of a diff.
            yield Span(f"{indent}{node.info}. " if node.info else f"{indent}{bullet} ")
            yield from _contents(node, lines, indent + "   ")
        case "blockquote":
            yield Span("> ")
            yield from _contents(node, lines, indent)
        case _:
            yield Span("———")


def _code(label: str, code: str) -> Span:
    """Returns a code block's span.

    A label that is not a language's name is shown as its first line.
    """
    if code.strip() and re.fullmatch(r"[A-Za-z0-9_+#.-]{0,20}", label):
        return Span(code.removesuffix("\n"), "block", label)
    return Span(f"{label}\n{code}".strip("\n"), "block")  # It is more than a language's name.


def _contents(node: SyntaxTreeNode, lines: list[str], indent: str) -> Iterator[Span]:
    """Yields the spans inside a list item or quotation. A leading code block starts a new line."""
    spans = list(_blocks(node.children, lines, indent, "\n"))
    yield from [Span("\n"), *spans] if spans and spans[0].is_block else spans


def _inline(nodes: Sequence[SyntaxTreeNode], style: Style) -> Iterator[Span]:
    """Yields the spans of inline Markdown, in `style` unless they have a style of their own."""
    for node in nodes:
        match node.type:
            case "code_inline":
                yield Span(node.content, "code")
            case "softbreak" | "hardbreak":
                yield Span("\n")
            case "link" | "image":
                yield from _link(node, style)
            case kind if kind in _EMPHASES and _is_meant_as_emphasis(node):
                yield from _inline(node.children, _EMPHASES[kind])
            case kind if kind in _EMPHASES:
                mark = Span(node.markup, style)
                yield from (mark, *_inline(node.children, style), mark)
            case "inline":
                yield from _inline(node.children, style)
            case _:
                yield Span(node.content, style)


def _link(node: SyntaxTreeNode, style: Style) -> Iterator[Span]:
    """Yields the spans of a link or image, always showing its address."""
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    label = list(_inline(node.children, style))
    before = node.previous_sibling.content[-1:] if node.previous_sibling else ""
    if node.type == "link" and not node.markup and re.match(r"[\w)\]]", before):
        yield from (Span("["), *label, Span(f"]({address})"))  # As in handlers[name](event).
    elif node.markup == "autolink" or text_of(label) in ("", address):
        yield Span(address)
    else:
        yield from (*label, Span(f" ({address})"))
    if title := node.attrs.get("title"):
        yield Span(f' "{title}"')


def _is_meant_as_emphasis(node: SyntaxTreeNode) -> bool:
    """Returns whether what parsed as emphasis really is, unlike `__init__.py` or `src/*/a/*.py`."""
    before, after = (
        each.content if each and each.type == "text" else ""
        for each in (node.previous_sibling, node.next_sibling)
    )
    if re.match(r"[^\s(\"'\u201c\u2018\u2013\u2014]", before[-1:]) or re.match(
        r"[\w/]|\.\w", after
    ):
        return False
    has_space = any(" " in each.content for each in node.walk() if each.type == "text")
    return has_space or "_" not in node.markup

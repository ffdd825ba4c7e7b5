"""Reads an agent's Markdown into styled spans.

Nothing is hidden: a link shows its address, and HTML, entities and backslashes are just text.
"""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from markdown_it.utils import EnvType

from ringback_runtime.text.scripts import is_unspaced
from ringback_runtime.text.spans import Span, Style, merged, text_of

_EMPHASES: dict[str, Style] = {"strong": "bold", "em": "italic", "s": "strike"}
_STOPS = ':;,.!?)"\u201d\u2019\u2026'  # Unspaced scripts borrow these.
_REACH = 4


class _InlineState(StateInline):
    """The state of inline parsing, in which emphasis needs no space beside an unspaced script.

    CommonMark closes none between punctuation and a letter, which is where Chinese puts it.
    """

    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:  # noqa: N802, N803
        scanned = super().scanDelims(start, canSplitWord)
        before = self.src[start - 1 : start]
        after = self.src[start + scanned.length : min(start + scanned.length + 1, self.posMax)]
        nearby = self.src[max(start - _REACH, 0) : start].rstrip(_STOPS)[-1:]
        if canSplitWord and is_unspaced(nearby + before + after):
            return Scanned(bool(after.strip()), bool(before.strip()), scanned.length)
        return scanned


class _InlineParser(ParserInline):
    """The library's inline parser, with `_InlineState` as its state."""

    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        self.tokenize(state := _InlineState(src, md, env, tokens))
        for rule in self.ruler2.getRules(""):
            rule(state)
        return state.tokens


class _Parser(MarkdownIt):
    """A Markdown parser that neither rewrites nor vets addresses, which are only ever shown."""

    def __init__(self) -> None:
        super().__init__()
        self.inline = _InlineParser()
        self.configure("js-default").disable(["entity", "escape", "reference", "lheading"])

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True


_PARSER = _Parser()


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
    # A node finds its own neighbours by a search, which would make a long paragraph quadratic.
    for previous, node, following in zip([None, *nodes], nodes, [*nodes[1:], None], strict=False):
        match node.type:
            case "code_inline":
                yield Span(node.content, "code")
            case "softbreak" | "hardbreak":
                yield Span("\n")
            case "link" | "image":
                yield from _link(node, style, previous.content[-1:] if previous else "")
            case kind if kind in _EMPHASES and _is_meant_as_emphasis(node, previous, following):
                yield from _inline(node.children, _EMPHASES[kind])
            case kind if kind in _EMPHASES:
                mark = Span(node.markup, style)
                yield from (mark, *_inline(node.children, style), mark)
            case "inline":
                yield from _inline(node.children, style)
            case _:
                yield Span(node.content, style)


def _link(node: SyntaxTreeNode, style: Style, before: str) -> Iterator[Span]:
    """Yields the spans of a link or image that follows `before`, always showing its address."""
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    label = list(_inline(node.children, style))
    is_joined = re.match(r"[\w)\]]", before) and not is_unspaced(before)
    if node.type == "link" and not node.markup and is_joined:
        yield from (Span("["), *label, Span(f"]({address})"))  # As in handlers[name](event).
    elif node.markup == "autolink" or text_of(label) in ("", address):
        yield Span(address)
    else:
        yield from (*label, Span(f" ({address})"))
    if title := node.attrs.get("title"):
        yield Span(f' "{title}"')


def _is_meant_as_emphasis(node: SyntaxTreeNode, *neighbours: SyntaxTreeNode | None) -> bool:
    """Returns whether what parsed as emphasis really is, unlike `__init__.py` or `src/*/a/*.py`."""
    before, after = (each.content if each and each.type == "text" else "" for each in neighbours)
    inside = "".join(each.content for each in node.walk() if each.type in ("text", "code_inline"))
    if node.markup == "*" and _is_product(before, inside, after):
        return False
    if re.match(r"(?:kw)?args\b", inside, re.ASCII) and re.match(r"\w", after, re.ASCII):
        return False  # Two of Python's starred parameters.
    starts_in_code = re.match(r"[^\s(\"']", before[-1:]) and not _is_prose(node, before, inside)
    words = inside.rstrip(_STOPS) if is_unspaced(inside[-_REACH:]) else inside
    ends_in_code = re.match(r"\w|\.\w", after) and not _is_prose(node, words, after)
    if starts_in_code or ends_in_code or after.startswith("/"):
        return False
    has_space = any(" " in each.content for each in node.walk() if each.type == "text")
    return has_space or is_unspaced(inside) or "_" not in node.markup


def _is_prose(node: SyntaxTreeNode, left: str, right: str) -> bool:
    """Returns whether an emphasis mark with no space between these texts is in prose, not code.

    Code is written in ASCII. But in a script that has spaces, one asterisk in a word multiplies.
    """
    if re.match(r"[./_]\w", right, re.ASCII):  # As in *.py.
        return False
    return any(
        is_unspaced(each) or not (each.isascii() or (each.isalnum() and node.markup == "*"))
        for each in left[-1:] + right[:1]
    )


def _is_product(before: str, inside: str, after: str) -> bool:
    """Returns whether two asterisks between words multiply them, as in a formula."""
    is_between_words = before[-1:].isalnum() and after[:1].isalnum()
    return is_between_words and (len(inside) == 1 or bool(re.search(r"= ?\w+$", before[-20:])))

"""Reads the manual's pages as GitHub shows them."""

import re
import shlex
from collections import Counter
from functools import cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
_HTML_PICTURE = re.compile(r'<img [^>]*?src="([^"]+)"')
_RUNS_RINGBACK = re.compile(r"(?:^|[$|&] )(?:ringback|\./local/run) (.+)", re.MULTILINE)


@cache
def tokens(page):
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    found, seen = set(), Counter()
    for at, token in enumerate(tokens(page)):
        if token.type == "heading_open":
            words = "".join(each.content for each in tokens(page)[at + 1].children)
            slug = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def links(page):
    """Each relative link and picture, as it is written, with its file and its anchor."""
    for token in tokens(page):
        in_html = _HTML_PICTURE.findall(token.content) if token.type.startswith("html") else ()
        for written in filter(None, (token.attrs.get("href"), token.attrs.get("src"), *in_html)):
            url = urlsplit(written)
            if not url.scheme:
                file = page.parent / unquote(url.path) if url.path else page
                yield written, file.resolve(), url.fragment


def broken_links(page):
    return [
        written
        for written, file, anchor in links(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors(file))
    ]


def examples(page):
    """The arguments of each shell example that runs Ringback, up to any pipe or redirect."""
    for token in tokens(page):
        if token.type == "fence" and token.info in ("sh", "console"):
            for line in _RUNS_RINGBACK.findall(token.content):
                words = shlex.split(line, comments=True)
                yield list(takewhile(lambda word: word[:1] not in ("|", "&", "<", ">"), words))

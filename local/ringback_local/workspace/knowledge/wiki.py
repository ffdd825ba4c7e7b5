"""Keeps a project's wiki: its pages, their links, and drafts generated from the import graph."""

import hashlib
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from urllib.parse import quote, unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.graph.languages import is_test
from ringback_local.workspace.knowledge import memory
from ringback_local.workspace.knowledge.pages import Page, Skipped, pages_in, revise, unused_path
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE

FOLDER = f"{WORKSPACE}/wiki"

_MARKDOWN = MarkdownIt().enable("table")
_NAMED = re.compile(r"\[\[([^\[\]|]{1,200})(?:\|[^\[\]]{0,200})?\]\]")
_MOST_SYMBOLS = 12


class Wiki:
    """A workspace's wiki pages, with the ways to check their links and to add drafts."""

    def __init__(self, workspace: Workspace) -> None:
        workspace.require("wiki")
        self._workspace = workspace
        self.skipped: Skipped = {}
        self.pages = {p.path: p for p in pages_in(workspace, FOLDER, "**/*.md", self.skipped)}

    @property
    def drafts(self) -> list[Page]:
        return [page for page in self.pages.values() if page.field("status").lower() == "draft"]

    @cached_property
    def links(self) -> dict[str, list[tuple[str, str]]]:
        """Returns each page's links, as a file and a heading. Links to the web are left out."""
        return {path: list(self._links_of(page)) for path, page in self.pages.items()}

    def backlinks(self, target: str) -> list[str]:
        """Returns the paths of the other pages that link to `target`."""
        return [
            path for path, links in self.links.items() if target in dict(links) and path != target
        ]

    def broken_links(self) -> Iterator[str]:
        """Yields a sentence for each link to a file or a heading that does not exist."""
        for path, links in self.links.items():
            for target, heading in dict.fromkeys(links):
                if target.startswith("..") or not os.path.lexists(self._workspace.root / target):
                    yield f"{path} links to {target}, which is not in the repository"
                elif (
                    heading and target in self.pages and heading not in _anchors(self.pages[target])
                ):
                    yield f"{path} links to #{heading} in {target}, which has no such heading"

    def path_of(self, name: str) -> str:
        """Returns the path of the page, or else the memory entry, that a `[[name]]` link means."""
        plain = _plain(name.removesuffix(".md"))
        return self._by_name.get(plain, f"{FOLDER}/{plain}.md")

    @cached_property
    def _by_name(self) -> dict[str, str]:
        """Maps each name by which a `[[name]]` link can refer to a page or entry to its path."""
        names: dict[str, str] = {}
        for path in (*self.pages, *self._workspace.listed(memory.FOLDER, "*.md")):
            steps = _plain(path.removesuffix(".md")).split("/")
            for first in range(len(steps)):
                names.setdefault("/".join(steps[first:]), path)
        return names

    def propose(self, text: str, source: str) -> Page:
        """Saves `text` as a draft page and returns it, or returns the page that already has it."""
        if existing := next(
            (each for each in self.pages.values() if each.body == text.strip()), None
        ):
            return existing
        path = unused_path(self._workspace, FOLDER, text.strip().partition("\n")[0])
        page = Page(path, text.strip())
        revise(self._workspace, page, status="draft", source=source)
        return page

    def accept(self, page: Page) -> None:
        """Marks a draft page as accepted, after which it is never regenerated."""
        page.front.pop("drafted", None)
        revise(self._workspace, page, status="accepted")

    def draft_from(self, graph: Graph) -> list[str]:
        """Generates a draft page for each folder of code, and returns the paths written.

        A page that has been edited or accepted is left alone.
        """
        folders = defaultdict(list)
        for path in graph.facts:
            if not is_test(path):
                folders[posixpath.dirname(path)].append(path)
        written = []
        for folder, files in folders.items():
            page = Page(_path_for(folder), _description(graph, folder, files, folders))
            old = self.pages.get(page.path)
            if page.path in self.skipped or (old and old.field("drafted") != _digest(old.body)):
                continue
            if not old or old.body != page.body:
                try:
                    revise(self._workspace, page, status="draft", drafted=_digest(page.body))
                    written.append(page.path)
                except RingbackError as error:
                    self.skipped[page.path] = str(error).removeprefix(f"{page.path} ")
        return written

    def _links_of(self, page: Page) -> Iterator[tuple[str, str]]:
        """Yields the file and heading of each `[[name]]` link and local Markdown link in a page."""
        tokens = inline_tokens(page.body)
        for written in names_in(tokens):
            name, _, heading = written.partition("#")
            yield self.path_of(name) if name else page.path, _anchor(heading)
        for token in tokens:
            address = str(token.attrs.get("href") or token.attrs.get("src") or "")
            if address and not re.match(r"[a-zA-Z][\w+.-]*:|//", address):
                parts = urlsplit(address)
                path = posixpath.join(posixpath.dirname(page.path), unquote(parts.path))
                target = posixpath.normpath(path.lstrip("/")) if parts.path else page.path
                yield target, unquote(parts.fragment).lower()


def inline_tokens(markdown: str) -> list[Token]:
    """Parses Markdown, and returns its inline tokens, such as text, code spans and links."""
    return [each for block in _MARKDOWN.parse(markdown) for each in block.children or ()]


def names_in(tokens: list[Token]) -> list[str]:
    """Returns the name in each `[[name]]` link that is outside code."""
    return [
        n.strip() for each in tokens if each.type == "text" for n in _NAMED.findall(each.content)
    ]


def _anchors(page: Page) -> set[str]:
    """Returns the anchors of a page's headings, with repeats numbered as GitHub does."""
    tokens = _MARKDOWN.parse(page.body)
    headings = (tokens[n + 1] for n, each in enumerate(tokens) if each.type == "heading_open")
    counts = Counter(_anchor("".join(t.content for t in each.children or ())) for each in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def _anchor(heading: str) -> str:
    """Returns the anchor that GitHub would make for a heading."""
    return re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-")


def _plain(name: str) -> str:
    """Normalises a page's name to lower case, with hyphens for spaces."""
    return "-".join(name.casefold().split())


def _path_for(folder: str) -> str:
    """Returns the path of the generated wiki page for a folder of code."""
    return f"{FOLDER}/code/{folder or '_top'}.md"


def _description(graph: Graph, folder: str, files: list[str], folders: Collection[str]) -> str:
    """Returns the Markdown of a folder's page: its files, and the folders it uses or is used by."""

    def link(label: str, target: str) -> str:
        """Returns a Markdown link from this folder's page to a path in the repository."""
        start = posixpath.dirname(_path_for(folder))
        return f"[`{label}`]({quote(os.fsencode(posixpath.relpath(f'/{target}', f'/{start}')))})"

    lines = [f"# `{folder}`" if folder else "# The top folder", "", "## Files", ""]
    for path in files:
        names = (each.name for each in graph.details[path].symbols)
        public = [f"`{n}`" for n in dict.fromkeys(names) if "." not in n and n[:1] != "_"]
        defines = f": {', '.join(public[:_MOST_SYMBOLS])}" if public else ""
        lines.append(f"- {link(posixpath.basename(path), path)}{defines}")
    uses = {each for path in files for each in graph.imports[path]}
    users = {each for path in files for each in graph.importers.get(path, ())}
    for heading, paths in (("Uses", uses), ("Used by", users)):
        near = {posixpath.dirname(each) for each in paths if not is_test(each)} - {folder}
        if listed := [f"- {link(f or '.', _path_for(f))}" for f in sorted(near) if f in folders]:
            lines += ["", f"## {heading}", "", *listed]
    return "\n".join(lines)


def _digest(text: str) -> str:
    """Returns a short hash of a generated page, which later shows whether it has been edited."""
    return "sha" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:9]

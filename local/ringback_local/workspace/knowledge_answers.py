"""Answers queries about a project's memory, wiki and flows, for the commands and the MCP server."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import indent

from ringback_local.workspace.answer import Answer
from ringback_local.workspace.flows.flow import Flow, flow_named, flows_of
from ringback_local.workspace.flows.gates import unreviewed
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.knowledge.briefing import briefing
from ringback_local.workspace.knowledge.guidance import Guidance
from ringback_local.workspace.knowledge.memory import Entry, Memory
from ringback_local.workspace.knowledge.pages import Skipped
from ringback_local.workspace.knowledge.wiki import Wiki
from ringback_runtime.errors import RingbackError

_MOST_FOUND = 10


def brief(workspace: Workspace, request: str = "") -> Answer:
    """Gives the constraints, rules, skills and memory that bear on a piece of work."""
    text = briefing(workspace, request).strip()
    return Answer({"text": text}, [text])


def search(workspace: Workspace, words: str, history: bool = False) -> Answer:
    """Searches the accepted memory. With history, also what has been superseded."""
    memory = Memory(workspace)
    among = memory.with_status("accepted", "superseded" if history else "")
    return _entries(memory, memory.search(words, among)[:_MOST_FOUND])


def list_entries(workspace: Workspace, history: bool) -> Answer:
    """Lists the accepted and draft memory entries. With `history`, also the superseded ones."""
    memory = Memory(workspace)
    return _entries(
        memory, memory.with_status("accepted", "draft", "superseded" if history else "")
    )


def propose(workspace: Workspace, kind: str, text: str, supersedes: str = "") -> Answer:
    """Proposes a decision, constraint, lesson or mistake. It is a draft until accepted."""
    return remember(workspace, kind, text, supersedes, source="an agent", accepted=False)


def remember(
    workspace: Workspace, kind: str, text: str, supersedes: str, *, source: str, accepted: bool
) -> Answer:
    """Adds a memory entry, accepted or as a draft, and reports any entries that it resembles."""
    added = Memory(workspace).add(
        kind, text, source=source, supersedes=supersedes, accepted=accepted
    )
    entry = added.entry
    lines = [f"{'Saved' if added.is_new else 'Already there'} as {entry.label}."]
    lines += [
        f"It resembles {name}; one may need to supersede the other." for name in added.resembles
    ]
    return Answer({**entry.as_json(), "is_new": added.is_new, "resembles": added.resembles}, lines)


def decide_draft(workspace: Workspace, name: str, *, accepts: bool) -> str:
    """Accepts or deletes the draft memory entry, or else draft wiki page, called `name`.

    Returns how to refer to it in a message.
    """
    workspace.require()
    name = name.strip().removesuffix(".md")
    if workspace.has("memory") and name in (memory := Memory(workspace)).entries:
        if accepts:
            return memory.accept(name).label
        memory.reject(name)
        return name
    wiki = Wiki(workspace) if workspace.has("wiki") else None
    page = wiki.pages.get(wiki.path_of(name)) if wiki else None
    if not wiki or not page or page not in wiki.drafts:
        raise RingbackError(f"there is no draft {name}; see: ringback workspace.check")
    if accepts:
        wiki.accept(page)
    else:
        workspace.place(page.path).unlink()
    return page.path


def backlinks(workspace: Workspace, page: str) -> Answer:
    """Lists the wiki's pages that link to a page, a memory entry or a file."""
    wiki = Wiki(workspace)
    targets = [wiki.path_of(page)]
    with suppress(RingbackError):
        targets += workspace.sources.meant_by(page, Path.cwd())
    found = sorted({each for target in targets for each in wiki.backlinks(target)})
    return Answer(found, found, "No page links to that.", wiki.skipped)


def check(workspace: Workspace) -> Answer:
    """Finds broken links, rules or skills that the memory does not bear out, and drafts."""
    return check_of(workspace, *memory_and_wiki(workspace))


def memory_and_wiki(workspace: Workspace) -> tuple[Memory | None, Wiki | None]:
    """Loads the workspace's memory and wiki, giving None for one that is turned off."""
    workspace.require()
    memory = Memory(workspace) if workspace.has("memory") else None
    return memory, Wiki(workspace) if workspace.has("wiki") else None


def check_of(workspace: Workspace, memory: Memory | None, wiki: Wiki | None) -> Answer:
    """Reports the problems, near-duplicates and drafts in the memory, wiki, rules and skills."""
    problems: list[str] = []
    drafts: list[str] = []
    alike: list[list[str]] = []
    skipped: Skipped = {}
    if memory:
        skipped |= memory.skipped
        drafts += [each.name for each in memory.with_status("draft")]
        live = memory.with_status("draft", "accepted")
        alike = [[e.name, other] for e in live for other in memory.resembling(e) if e.name < other]
    if wiki:
        skipped |= wiki.skipped
        problems += wiki.broken_links()
        drafts += [page.path for page in wiki.drafts]
    if workspace.has("skills"):
        guidance = Guidance(workspace)
        skipped |= guidance.skipped
        problems += guidance.problems(memory)
    problems += [f"{path} {why}" for path, why in skipped.items()]
    lines = [*problems, *(f"Alike: {' and '.join(each)}" for each in alike)]
    lines += [f"Draft: {each}" for each in drafts]
    data = {"problems": problems, "alike": alike, "drafts": drafts}
    return Answer(data, lines, "All is in order.", is_failure=bool(problems))


def flows(workspace: Workspace, name: str = "") -> Answer:
    """Shows each flow, or one: its acceptance criteria, tasks, review findings and gates."""
    skipped: Skipped = {}
    found = [flow_named(workspace, name)] if name else list(flows_of(workspace, skipped))
    now = workspace.sources.fingerprint() if found else ""
    lines = [line for each in found for line in _flow_lines(each, now)]
    return Answer([each.model_dump() for each in found], lines, "There are no flows.", skipped)


def _flow_lines(flow: Flow, fingerprint: str) -> Iterator[str]:
    """Yields the lines that show a flow: its criteria, tasks, review findings and gates."""
    yield f"{flow.name}: {flow.state}"
    yield indent(flow.listed_criteria, "  ")
    if flow.tasks:
        yield f"  Tasks: {', '.join(str(each.id) for each in flow.tasks)}"
    for number, each in enumerate(flow.review.findings if flow.review else (), 1):
        standing = (
            f"dismissed: {each.dismissed_because}" if each.dismissed_because else each.severity
        )
        yield f"  Finding {number} ({standing}), {each.where}: {each.text}"
    if flow.state == "open":
        yield f"  Review: {'; '.join(unreviewed(flow, fingerprint)) or 'passed'}"
        yield from (f"  Last try, {g.name}: {g.words or 'passed'}" for g in flow.gates)


def _entries(memory: Memory, entries: list[Entry]) -> Answer:
    """Returns an answer that lists these memory entries."""
    lines = [f"{each.label}\n{indent(each.text, '  ')}" for each in entries]
    return Answer([each.as_json() for each in entries], lines, "No entries.", memory.skipped)

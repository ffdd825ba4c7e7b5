"""The `workspace` commands for a project's memory, wiki, rules and skills."""

import os

from invoke.context import Context

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.workspace.base import here, show
from ringback_local.machine.console import say
from ringback_local.machine.environment import AGENT_MARK
from ringback_runtime.errors import RingbackError


@command(history="Also those that are superseded.", json=JSON_HELP)
def memory(_: Context, history: bool = False, json: bool = False) -> None:
    """List the project's memory, drafts included."""
    from ringback_local.workspace import knowledge_answers

    show(knowledge_answers.list_entries(here(), history), json)


@command(words="What to look for.", history="Also those that are superseded.", json=JSON_HELP)
def search(_: Context, words: str, history: bool = False, json: bool = False) -> None:
    """Search the project's accepted memory."""
    from ringback_local.workspace import knowledge_answers

    show(knowledge_answers.search(here(), words, history), json)


@command(request="The work that is asked for.", json=JSON_HELP)
def brief(_: Context, request: str = "", json: bool = False) -> None:
    """Show what an agent would start with."""
    from ringback_local.workspace import knowledge_answers

    show(knowledge_answers.brief(here(), request), json)


@command(page="A page, a memory entry or a file.", json=JSON_HELP)
def backlinks(_: Context, page: str, json: bool = False) -> None:
    """List the wiki's pages that link to a page, entry or file."""
    from ringback_local.workspace import knowledge_answers

    show(knowledge_answers.backlinks(here(), page), json)


@command(json=JSON_HELP)
def check(_: Context, json: bool = False) -> None:
    """Check the wiki's links, and rules and skills against the memory."""
    from ringback_local.workspace import knowledge_answers

    show(knowledge_answers.check(here()), json)


@command(
    kind="decision, constraint, lesson or mistake.",
    text="What to remember.",
    supersedes="The entry that it replaces, once accepted.",
    accept="Accept it at once. Otherwise it is a draft.",
    json=JSON_HELP,
)
def remember(
    _: Context, kind: str, text: str, supersedes: str = "", accept: bool = False, json: bool = False
) -> None:
    """Add to the project's memory."""
    from ringback_local.workspace import knowledge_answers

    if (is_agent := AGENT_MARK in os.environ) and accept:
        raise RingbackError("an agent can only propose; leave out --accept")
    workspace = here()
    source = "an agent" if is_agent else "the terminal"
    show(
        knowledge_answers.remember(
            workspace, kind, text, supersedes, source=source, accepted=accept
        ),
        json,
    )


@command(name="A draft in the memory or the wiki.")
def accept(_: Context, name: str) -> None:
    """Accept a draft."""
    from ringback_local.workspace import knowledge_answers

    say(f"Accepted {knowledge_answers.decide_draft(here(), name, accepts=True)}.")


@command(name="A draft in the memory or the wiki.")
def reject(_: Context, name: str) -> None:
    """Delete a draft."""
    from ringback_local.workspace import knowledge_answers

    say(f"Deleted {knowledge_answers.decide_draft(here(), name, accepts=False)}.")

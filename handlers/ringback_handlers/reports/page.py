"""Renders a task's report as HTML. All text is escaped, and nothing links or loads elsewhere."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from ringback_handlers.reports.changes import Changes, Replaced, check_report
from ringback_handlers.reports.files import file_list, one_file
from ringback_handlers.reports.markup import link, paragraph, tagged, text
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.chat_posts import stored_answer
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.wording import findings, headline
from ringback_runtime.text.markup import parse

_SHEETS = ("page/styles/base.css", "page/styles/review.css", "reports/page.css")
_STYLE = "".join((files("ringback_handlers") / each).read_text("utf-8") for each in _SHEETS)
STYLE_HASH = f"sha256-{base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()}"

_TAGS = {"bold": "b", "italic": "i", "strike": "s", "code": "code", "block": "pre"}


def report(tx: Transaction, task: Task, *, is_owed: bool) -> str:
    """Returns a task's report as an HTML page. With `is_owed`, it has a button to mark it read."""
    answer, check = stored_answer(tx, task), check_report(tx, task)
    asked = [task.description, *(each.text for each in task.followups)]
    sections = {
        "What Ringback found": paragraph(findings(task), f"finding words {task.check or ''}"),
        "Check": _check(check),
        "Proof": "".join(map(paragraph, check["proof_details"])),
        "What the agent says": _markdown(answer.text) if answer else "",
        "How it stopped": "" if answer else paragraph(task.summary),
        "Changes": _changes(tx, task, {}),
        "The request": "".join(map(paragraph, asked)),
        "Cost": paragraph(_cost(task)),
    }
    button = f'<button name="read" value="{task.run}">I have read this, so do not ring me</button>'
    form = f'<form method="post">{button}</form>' if is_owed else ""
    return _page(f"{tagged('h1', headline(task))}{form}{_titled(sections)}")


def excerpt(tx: Transaction, task: Task, query: Mapping[str, str]) -> str:
    """Returns the page that one of a report's links leads to: a file, or more of the list."""
    changes = _changes(tx, task, query) or paragraph("It has no changes to show.")
    back = link("?", "Back to the report")
    return _page(f"{tagged('h1', headline(task))}{back}{_titled({'Changes': changes})}")


def dead_link() -> str:
    """Returns the HTML page for a report link that is wrong, expired or revoked."""
    advice = (
        "Its task may have been continued since, or it may have expired or been revoked."
        ' For a new one, send "report" to Ringback.'
    )
    return _page(f"<h1>This link does not work</h1>{paragraph(advice)}")


def _page(body: str) -> str:
    """Wraps a body in a whole HTML document.

    The title says nothing of the task, since a link's preview shows it.
    """
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Ringback</title><style>{_STYLE}</style><main>{body}</main></html>"
    )


def _titled(sections: Mapping[str, str]) -> str:
    """Renders each section that is not empty under its heading."""
    filled = ((heading, html) for heading, html in sections.items() if html)
    return "".join(f'<section class="titled"><h2>{h}</h2>{html}</section>' for h, html in filled)


def _changes(tx: Transaction, task: Task, query: Mapping[str, str]) -> str:
    """Renders the list of a finished task's files, or the one file that the query names."""
    if task.is_unfinished:
        return ""
    changes, page = Changes(tx, task), int(query.get("page", 0))
    try:
        if "file" in query:
            return one_file(changes, page, query["file"], int(query.get("start", 0)))
        return file_list(changes, page)
    except Replaced:
        return paragraph(
            "The task's changes are no longer as they were listed. Open the report again."
        )


def _check(check: Mapping[str, Any]) -> str:
    """Renders the failing tests, each with its output, and then all that the check printed."""
    if not check["output"]:
        return ""
    failures = (
        _folded(tagged("b", each["name"]), each["output"], is_open=each["starts_open"])
        for each in check["failures"]
    )
    heading = f"<span>{text(check['output_label'])} {tagged('code', check['command'])}</span>"
    return (
        f'<div class="check">{tagged("p", check["outcome"], check["result"])}{"".join(failures)}'
        f"{paragraph(check['unnamed'], 'quiet')}"
        f"{_folded(heading, check['output'], is_open=check['output_starts_open'])}</div>"
    )


def _folded(heading: str, output: str, *, is_open: bool) -> str:
    """Renders a heading that unfolds to some output, if there is any."""
    if not output:
        return f'<div class="check-head">{heading}</div>'
    summary = f'<summary class="check-head">{heading}</summary>'
    return f"<details{' open' * is_open}>{summary}{tagged('pre', output)}</details>"


def _cost(task: Task) -> str:
    """Returns a sentence with the task's cost and its agents."""
    spent = f"${task.cost_usd:.2f}" if task.cost_usd else "No price was reported"
    return f"{spent}, with {' and then '.join(task.agents)}."


def _markdown(words: str) -> str:
    """Renders Markdown as HTML.

    As in a chat, a link is shown as its address, and any HTML in it is just text.
    """
    spans = (tagged(_TAGS.get(span.style, "span"), span.text) for span in parse(words))
    return f'<blockquote class="card words">{"".join(spans)}</blockquote>'

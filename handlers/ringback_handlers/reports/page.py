"""Renders a task's report as HTML. All text is escaped, and nothing links or loads elsewhere."""

import base64
import hashlib
from html import escape
from importlib.resources import files

from ringback_handlers.reports.diffs import FileDiff, files_in
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.chat_posts import stored_answer
from ringback_runtime.tasks.task import Patch, Task
from ringback_runtime.tasks.wording import findings, headline
from ringback_runtime.text.literal import visible
from ringback_runtime.text.markup import parse

_STYLE = (files(__package__) / "page.css").read_text("utf-8")
STYLE_HASH = f"sha256-{base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()}"

_TAGS = {"bold": "b", "italic": "i", "strike": "s", "code": "code", "block": "pre"}
_LINE_TAGS = {"+": "ins", "-": "del", "@": "i"}
_FILES_OPEN = 5


def report(tx: Transaction, task: Task, *, is_owed: bool) -> str:
    """Returns a task's report as an HTML page. With `is_owed`, it has a button to mark it read."""
    answer, patch = stored_answer(tx, task), tx.get(Patch, task.key)
    asked = [task.description, *(each.text for each in task.followups)]
    sections = {
        "What Ringback found": _paragraph(findings(task), task.check or ""),
        "Proof": "".join(map(_paragraph, task.proof.details)),
        "What the agent says": _markdown(answer.text) if answer else "",
        "How it stopped": "" if answer else _paragraph(task.summary),
        "Changes": _diff(patch.text) if patch and not task.is_unfinished else "",
        "The request": "".join(map(_paragraph, asked)),
        "Cost": _paragraph(_cost(task)),
    }
    body = "".join(f"<h2>{heading}</h2>{html}" for heading, html in sections.items() if html)
    button = f'<button name="read" value="{task.run}">I have read this, so do not ring me</button>'
    form = f'<form method="post">{button}</form>' if is_owed else ""
    return _page(f"<h1>{_text(headline(task))}</h1>{form}{body}")


def dead_link() -> str:
    """Returns the HTML page for a report link that is wrong, expired or revoked."""
    advice = (
        "Its task may have been continued since, or it may have expired or been revoked."
        ' For a new one, send "report" to Ringback.'
    )
    return _page(f"<h1>This link does not work</h1>{_paragraph(advice)}")


def _page(body: str) -> str:
    """Wraps a body in a whole HTML document.

    The title says nothing of the task, since a link's preview shows it.
    """
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Ringback</title><style>{_STYLE}</style><main>{body}</main></html>"
    )


def _cost(task: Task) -> str:
    """Returns a sentence with the task's cost and its agents."""
    spent = f"${task.cost_usd:.2f}" if task.cost_usd else "No price was reported"
    return f"{spent}, with {' and then '.join(task.agents)}."


def _paragraph(text: str, css_class: str = "") -> str:
    """Returns the text as an escaped HTML paragraph, or "" if it is empty."""
    return f'<p class="{css_class}">{_text(text)}</p>' if text else ""


def _markdown(text: str) -> str:
    """Renders Markdown as HTML.

    As in a chat, a link is shown as its address, and any HTML in it is just text.
    """
    spans = (_tagged(_TAGS.get(span.style, "span"), span.text) for span in parse(text))
    return f"<blockquote>{''.join(spans)}</blockquote>"


def _diff(patch: str) -> str:
    """Renders a patch as one collapsible section for each file, all open if there are few."""
    each_file = files_in(patch)
    return "".join(_file(each, is_open=len(each_file) <= _FILES_OPEN) for each in each_file)


def _file(diff: FileDiff, *, is_open: bool) -> str:
    """Renders one file's diff as a collapsible HTML section."""
    rows = (_tagged(_LINE_TAGS.get(line[:1], "span"), line) for line in diff.lines)
    name = _tagged("summary", diff.name)
    opening = "<details open>" if is_open else "<details>"
    return f"{opening}{name}<pre>{''.join(rows)}</pre></details>"


def _tagged(tag: str, text: str) -> str:
    """Returns the text, escaped, inside an HTML tag."""
    return f"<{tag}>{_text(text)}</{tag}>"


def _text(text: str) -> str:
    """Escapes text for HTML, and makes its invisible characters visible."""
    return escape(visible(text))

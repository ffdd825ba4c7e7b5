"""Renders a task's changed files as HTML, in the elements and classes that `review.js` draws.

A file that is too long for the list links to a page of its own, by a query under the same token.
"""

from collections.abc import Sequence

from ringback_handlers.reports.changes import Changes, labels_of
from ringback_handlers.reports.colours import colour
from ringback_handlers.reports.markup import link, paragraph, tagged, text
from ringback_handlers.reports.rows import Row, stretch
from ringback_runtime.tasks.diffs import ChangedFile

_PAGES_AT_ONCE = 25
_ROWS_IN_THE_LIST, _CHARACTERS_IN_THE_LIST, _PARTS_READ = 1500, 60_000, 3
_LONGEST_IN_THE_LIST = 400
_ROWS_ON_A_PAGE = 2000
_SIGNS = {"added": "+", "removed": "\N{MINUS SIGN}"}


def file_list(changes: Changes, first: int) -> str:
    """Renders the list from its page `first` on, with the lines of as many short files as fit."""
    diff, last = changes.diff, min(first + _PAGES_AT_ONCE, len(changes.diff.pages))
    listed = [(page, file) for page in range(first, last) for file in changes.page(page)]
    shown = _rows_in_the_list(changes, [file for _, file in listed])
    colour([(file.path, shown[file.id]) for _, file in listed if file.id in shown])
    items = []
    for page, file in listed:
        if file.id in shown:
            items.append(_file(file, _rows(shown[file.id]), is_open=changes.starts_open(file)))
        else:
            words = "Show the picture" if file.form == "picture" else "Show its lines"
            more = link(f"?page={page}&file={file.id}", words, "diff-more")
            items.append(_file(file, more if file.version else ""))
    notes = "".join(paragraph(note, "diff-note") for note in changes.notes)
    if not diff.files:
        return notes
    count = f"{diff.files:,} file{'s' * (diff.files != 1)}"
    totals = f'<p class="diff-totals">{count} {_counts(diff.added, diff.removed)}</p>'
    onward = link(f"?page={last}", "The list goes on", "diff-more") if diff.pages[last:] else ""
    return f'{totals}{notes}<div class="diff">{"".join(items)}{onward}</div>'


def one_file(changes: Changes, page: int, file_id: str, start: int) -> str:
    """Renders one file's pictures, or its rows from `start` on, with a link to any that follow."""
    every = changes.rows(file := changes.file(page, file_id))
    colour([(file.path, rows := stretch(every, start, _ROWS_ON_A_PAGE))])
    body = _rows(rows) + _pictures(file, changes.pictures(file))
    if left := len(every[start + len(rows) :]):
        address = f"?page={page}&file={file.id}&start={start + len(rows)}"
        body += link(address, f"Show more ({left:,} lines left)", "diff-more")
    return f'<div class="diff">{_file(file, body, is_open=True)}</div>'


def _rows_in_the_list(changes: Changes, files: Sequence[ChangedFile]) -> dict[str, list[Row]]:
    """Returns the rows of the files that are shown in the list itself, by their ids."""
    shown: dict[str, list[Row]] = {}
    parts: set[str] = set()
    rows_left, characters_left = _ROWS_IN_THE_LIST, _CHARACTERS_IN_THE_LIST
    for file in files:
        is_short = (file.added or 0) + (file.removed or 0) <= min(_LONGEST_IN_THE_LIST, rows_left)
        if file.part and is_short and not file.is_generated:
            if len(parts := parts | {file.part}) > _PARTS_READ:
                break
            rows = changes.rows(file)
            size = sum(len(row.text) for row in rows)
            if len(rows) <= rows_left and size <= characters_left:
                shown[file.id] = rows
                rows_left, characters_left = rows_left - len(rows), characters_left - size
    return shown


def _file(file: ChangedFile, body: str, *, is_open: bool = False) -> str:
    """Renders a file's heading and notes, which unfold to `body` if there is one."""
    folder, slash, name = file.path.rpartition("/")
    path = f'<span class="diff-path">{text(folder + slash)}{tagged("b", name)}</span>'
    labels = "".join(tagged("span", each, f"diff-label is-{each}") for each in labels_of(file))
    was = tagged("span", f"from {file.old_path}", "diff-was") if file.old_path else ""
    notes = "".join(tagged("span", note, "diff-remark") for note in file.notes)
    about = f'<span class="diff-about">{labels}{was}{notes}</span>'
    heading = f"{path}{_counts(file.added, file.removed)}{about}"
    if not body:
        return f'<div class="diff-file"><div class="diff-head">{heading}</div></div>'
    opening = f'<details class="diff-file"{" open" * is_open}>'
    return f'{opening}<summary class="diff-head">{heading}</summary>{body}</details>'


def _counts(added: int | None, removed: int | None) -> str:
    """Renders the counts of lines that are not zero."""
    counts = {"added": added, "removed": removed}
    said = (tagged("span", f"{_SIGNS[k]}{n:,}", f"is-{k}") for k, n in counts.items() if n)
    return f'<span class="diff-counts">{" ".join(said)}</span>'


def _rows(rows: Sequence[Row]) -> str:
    return f'<div class="diff-rows">{"".join(map(_row, rows))}</div>' if rows else ""


def _row(row: Row) -> str:
    """Renders a row: its two numbers, its sign and its tokens."""
    margin = (row.old or "", row.new or "", _SIGNS.get(row.kind, ""))
    cells = "".join(f"<span>{each}</span>" for each in margin)
    code = "".join(
        tagged("span", piece, f"is-{kind}") if kind else text(piece) for kind, piece in row.tokens
    )
    return f'<div class="diff-row is-{row.kind}">{cells}<code>{code}</code></div>'


def _pictures(file: ChangedFile, pictures: Sequence[dict[str, str]]) -> str:
    """Renders each version of a picture, held in the page itself."""
    figures = "".join(
        f"<figure>{tagged('figcaption', each['label'])}"
        f'<img alt="{each["label"]}: {text(file.path)}"'
        f' src="data:{each["type"]};base64,{text(each["base64"])}"></figure>'
        for each in pictures
    )
    return f'<div class="diff-pictures">{figures}</div>' if figures else ""

"""Makes the manual's references from the code. Run it as a module to rewrite them.

A page asks for a table by name, and all between the two comments is then replaced:

    <!-- generated: settings -->
    <!-- end -->
"""

import ast
import inspect
import json
import re
from itertools import groupby, pairwise
from pathlib import Path

from ringback_handlers.api.description import description
from ringback_local.commands.command_line import collection
from ringback_runtime.actions.table import ACTIONS
from ringback_runtime.channels.slack.manifest import manifest
from ringback_runtime.chat.commands.table import COMMANDS
from ringback_runtime.settings import remote_changes, schema
from ringback_runtime.settings.bots import ChatSettings

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_KINDS = {"string": "text", "integer": "whole number", "boolean": "true or false"}


def table(headings, rows):
    def line(cells):
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"

    return line(headings) + "|---" * len(headings) + "|\n" + "".join(map(line, rows))


def commands():
    def group_of(parser):
        return parser.name.rpartition(".")[0]

    declared, sections = collection(), []
    for group, parsers in groupby(sorted(declared.to_contexts(), key=group_of), group_of):
        explained = {"`--json`: Print JSON."}
        rows = [_command_row(declared[each.name], each, explained) for each in parsers]
        title = f"`{group}`" if group else "General"
        sections.append(f"## {title}\n\n{table(('Command', 'Does', 'Agent'), rows)}")
    return "\n".join(sections)


def _command_row(command, parser, explained):
    usage, notes = [parser.name], [command.__doc__]
    for flag, argument in parser.flags.items():
        if argument.positional:
            usage.append(label := argument.name.upper())
        else:
            label = flag
            usage.append(f"[{flag} …]" if argument.takes_value else f"[{flag}]")
        if argument.help and (note := f"`{label}`: {argument.help}") not in explained:
            explained.add(note)
            has_default = argument.default and "Default" not in argument.help
            notes.append(f"{note} Default: {argument.default}." if has_default else note)
    return f"`{' '.join(usage)}`", "<br>".join(notes), "yes" if command.is_safe else ""


def chat_commands():
    rows = (
        (f"`{command.usage}`", command.summary, "yes" if command.in_groups else "")
        for command in COMMANDS.values()
    )
    return table(("Command", "Does", "In groups"), rows)


def actions():
    rows = (
        (
            f"`{action.name}`",
            " ".join(action.run.__doc__.split()),
            "<br>".join(_arguments(action.arguments.model_json_schema())),
            f"`{action.trust.name.lower()}`" + (", or scoped" if action.scoped else ""),
            "yes" if action.needs_key else "",
        )
        for action in ACTIONS.values()
    )
    return table(("Action", "Does", "Arguments", "Trust", "May take a key"), rows)


def _arguments(model):
    for name, field in model["properties"].items():
        value = field.get("anyOf", [field])[0]
        kind = ", ".join(value.get("enum", ())) or _KINDS.get(value["type"], value["type"])
        yield f"`{name}`: {kind}" if name in model.get("required", ()) else f"`[{name}]`: {kind}"


def settings():
    fields = schema.Settings.model_fields
    meanings = _meanings_in(ChatSettings) | _meanings_in(schema.Settings)
    rows = (
        (f"`{name}`", _default(name), meanings[name], ", ".join(_notes(name)))
        for name in sorted(fields, key=lambda name: name in ChatSettings.model_fields)
    )
    return table(("Setting", "Default", "Meaning", "Notes"), rows)


def _meanings_in(model):
    """Python does not keep a field's docstring, so it is read from the source."""
    [definition] = ast.parse(inspect.getsource(model)).body
    return {
        field.target.id: below.value.value
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _default(name):
    if name == "data_dir":  # Its own default names the home of whoever runs this.
        return "`~/.local/share/ringback`"
    value = schema.Settings.model_fields[name].default
    if value in (None, (), {}):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _notes(name):
    limits = schema.Settings.model_fields[name].metadata
    for bound, sign in (("gt", ">"), ("ge", "≥"), ("le", "≤")):
        yield from (f"{sign} {getattr(each, bound)}" for each in limits if hasattr(each, bound))
    marks = {
        "secret": schema.is_secret(name),
        "restart": name in schema.NEEDS_RESTART,
        "machine": name in schema.MACHINES_OWN,
    }
    yield from (mark for mark, holds in marks.items() if holds)


def tunable_settings():
    rows = (
        (
            f"`{name}`",
            bounds.words,
            "unlocked" if name in remote_changes.UNLOCKED_AT_FIRST else "locked",
        )
        for name, bounds in remote_changes.BOUNDS.items()
    )
    return table(("Setting", "Bounds", "At first"), rows)


TABLES = {
    make.__name__: make for make in (commands, chat_commands, actions, settings, tunable_settings)
}


def refreshed(page):
    return BLOCK.sub(lambda block: f"{block[1]}\n{TABLES[block[2]]()}\n{block[3]}", page)


def fresh_files():
    """What each file that is generated, in whole or in part, should hold."""
    pages = {path: path.read_text() for path in sorted(DOCS.rglob("*.md"))}
    return {
        **{path: refreshed(page) for path, page in pages.items() if BLOCK.search(page)},
        DOCS / "reference/openapi.json": description(),
        DOCS / "guide/slack-manifest.json": json.dumps(manifest(None), indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in fresh_files().items():
        path.write_text(text)

"""Every field that Ringback stores, one to a line, so that a change to any shows in a diff."""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path

from pydantic import TypeAdapter
from sqlite_utils import Database

import ringback_handlers
import ringback_infra
import ringback_local
import ringback_runtime
from ringback_local.changes.ledger import Ledger
from ringback_local.copies.copy import Beginning
from ringback_local.worker.journal import Entry
from ringback_runtime.store.migrations import migrations
from ringback_runtime.store.records import Record

PACKAGES = (ringback_handlers, ringback_infra, ringback_local, ringback_runtime)


@cache
def record_types():
    """By kind. The source is read, since a class is unknown until its module is imported."""
    for package in PACKAGES:
        top = Path(package.__path__[0])
        for file in top.rglob("*.py"):
            if "kind = " in (source := file.read_text()) and _declares_a_kind(source):
                import_module(".".join(file.relative_to(top.parent).with_suffix("").parts))
    ours = [each for each in _descendants(Record) if each.__module__.startswith("ringback_")]
    by_kind = {each.kind: each for each in ours}
    assert len(by_kind) == len(ours), "two records share a kind"
    return by_kind


def shapes():
    files = {"ledger.json": Ledger, "run.json": Beginning, "conversation.jsonl": Entry}
    stored = record_types() | files
    lines = {f"migration {each.name}" for each in migrations.pending(Database(memory=True))}
    for name, model in stored.items():
        schema = TypeAdapter(model).json_schema()
        lines.update(_lines(name, schema, schema.get("$defs", {})))
    return sorted(lines)


def _declares_a_kind(source):
    classes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ClassDef))
    return any(ast.unparse(line).startswith("kind = ") for each in classes for line in each.body)


def _descendants(parent):
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)


def _lines(path, schema, definitions):
    """Each value that a field may take has a line, so a later format only ever adds lines."""
    if schema is True:
        schema = {}
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        parts = [(path, each) for each in choices]
    elif "enum" in schema or "const" in schema:
        yield from (f"{path} = {value}" for value in schema.get("enum") or [schema["const"]])
        return
    else:
        yield f"{path}: {schema.get('type', 'anything')}"
        parts = [(f"{path}.{name}", each) for name, each in schema.get("properties", {}).items()]
        inner = [schema.get("items"), schema.get("additionalProperties")]
        parts += [(f"{path}[]", each) for each in (*inner, *schema.get("prefixItems", ())) if each]
    for name, part in parts:
        yield from _lines(name, part, definitions)

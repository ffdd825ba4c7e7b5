"""Checks requests to GitHub's stand-in, and its answers, against GitHub's own API description.

An answer may leave a field out, since Ringback would then fail on it. It may not make one up.
"""

import json
import re
from functools import cache
from urllib.parse import parse_qsl, urlsplit

from tests.support.downloads import GITHUB_API

_TYPES = {
    "object": dict,
    "array": list,
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
}
_MAY_HOLD_SLASHES = ("{branch}", "{ref}")


def problems(answers):
    """Each of `answers` is a request, and the status and value that it was given."""
    found = ((sent, each) for sent, *answer in answers for each in _of_exchange(sent, *answer))
    return sorted({f"{sent.method} {sent.path}: {problem}" for sent, problem in found})


@cache
def _spec():
    return json.loads(GITHUB_API.read_bytes())


@cache
def _templates():
    def pattern(found):
        return ".+" if found[0] in _MAY_HOLD_SLASHES else "[^/]+"

    ours = (each for each in _spec()["paths"] if each.startswith("/repos/"))
    likeliest_first = sorted(ours, key=lambda each: -len(re.sub(r"{.+?}", "", each)))
    return [(re.compile(re.sub(r"{.+?}", pattern, each)), each) for each in likeliest_first]


def _resolved(node):
    while "$ref" in node:
        *_, kind, name = node["$ref"].split("/")
        node = _spec()["components"][kind][name]
    return node


def _of_exchange(sent, status, value):
    url = urlsplit(sent.path)
    template = next((name for each, name in _templates() if each.fullmatch(url.path)), None)
    if (operation := _spec()["paths"].get(template, {}).get(sent.method.lower())) is None:
        yield "there is no such operation"
        return
    known = {_resolved(each)["name"] for each in operation.get("parameters", ())}
    yield from (f"{name} is no parameter" for name, _ in parse_qsl(url.query) if name not in known)
    if sent.payload:
        yield from _of_value(sent.payload, _schema_in(operation["requestBody"]), "request")
    if status < 400 and str(status) not in operation["responses"]:
        yield f"it never gives {status}"
    elif status < 300:
        yield from _of_value(value, _schema_in(operation["responses"][str(status)]), "answer")


def _schema_in(message):
    return _resolved(message)["content"]["application/json"]["schema"]


def _fields(schema):
    parts = (_fields(_resolved(each)) for each in schema.get("allOf", ()))
    return {name: each for part in parts for name, each in part.items()} | schema.get(
        "properties", {}
    )


def _of_value(value, schema, where):
    schema = _resolved(schema)
    if value is None:
        yield from () if schema.get("nullable") else [f"{where} is never null"]
    elif choices := schema.get("oneOf") or schema.get("anyOf"):
        yield from min((list(_of_value(value, each, where)) for each in choices), key=len)
    elif not isinstance(value, _TYPES.get(schema.get("type"), object)):
        yield f"{where} is of type {schema['type']}"
    elif value not in schema.get("enum", [value]):
        yield f"{where} is never {value}"
    elif isinstance(value, list):
        for each in value:
            yield from _of_value(each, schema["items"], f"{where}[]")
    elif isinstance(value, dict):
        fields = _fields(schema)
        for name, each in value.items():
            if name in fields:
                yield from _of_value(each, fields[name], f"{where}.{name}")
            else:
                yield f"{where}.{name} is no field"

"""Checks what a stand-in was sent against its service's own description of itself."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

JSON = "application/json"
_SCALARS = {"String": "string", "Integer": "integer", "Boolean": "boolean", "Float": "number"}
_checked = {}
"""The problems with each request so far, since most tests begin with the same few."""


@dataclass(frozen=True)
class Sent:
    """A request, kept so that it can be checked against the service's own description."""

    method: str
    path: str
    media_type: str
    payload: object

    @classmethod
    def of(cls, exchange, path):
        return cls(exchange.command, path, exchange.headers.get_content_type(), exchange.payload())


def problems(folder, service, requests):
    if folder is None or service in ("slack", "signal"):
        return []
    spec, check = (
        _load(folder / f"{service}.json"),
        _telegram if service == "telegram" else _openapi,
    )
    found = []
    for sent in requests:
        if (key := sha256(repr((folder, service, sent)).encode()).digest()) not in _checked:
            _checked[key] = [f"{sent.method} {sent.path}: {each}" for each in check(spec, sent)]
        found += _checked[key]
    return found


@cache
def _load(path):
    spec = json.loads(path.read_text())
    if "openapi" not in spec:
        spec["$defs"] = {name: _telegram_object(each) for name, each in spec["types"].items()}
    return spec


def _telegram(spec, sent):
    if sent.path not in spec["methods"]:
        return ["there is no such method"]
    schema = _telegram_object(spec["methods"][sent.path])
    return _errors({"$defs": spec["$defs"], **schema}, _values(sent, schema["properties"]))


def _telegram_object(described):
    if "subtypes" in described:
        return {"anyOf": [_telegram_type(each) for each in described["subtypes"]]}
    fields = described.get("fields", [])
    return {
        "type": "object",
        "properties": {f["name"]: {"anyOf": [*map(_telegram_type, f["types"])]} for f in fields},
        "required": [each["name"] for each in fields if each["required"]],
        "additionalProperties": False,
    }


def _telegram_type(name):
    if name.startswith("Array of "):
        return {"type": "array", "items": _telegram_type(name.removeprefix("Array of "))}
    return {"type": _SCALARS[name]} if name in _SCALARS else {"$ref": f"#/$defs/{name}"}


def _openapi(spec, sent):
    url = urlsplit(sent.path)
    templates = [t for t in spec["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", t), url.path)]
    described = spec["paths"].get(min(templates, key=lambda t: t.count("{"), default=None), {})
    if (operation := described.get(sent.method.lower())) is None:
        return ["there is no such operation"]
    parameters = (*described.get("parameters", ()), *operation.get("parameters", ()))
    unknown = dict(parse_qsl(url.query)).keys() - {each["name"] for each in parameters}
    found = [f"{name} is not a parameter" for name in unknown]
    bodies = operation.get("requestBody", {}).get("content", {})
    if not sent.payload:
        return found
    if sent.media_type not in bodies:
        return [*found, f"it does not take {sent.media_type}"]
    schema = bodies[sent.media_type]["schema"]
    values = _values(sent, fields := _fields(spec, schema))
    if isinstance(values, dict):  # Neither description forbids a misspelt field.
        found += [f"{name} is not a field" for name in values.keys() - fields.keys()]
    return found + _errors({"components": spec["components"], **schema}, values)


def _fields(spec, schema):
    if "$ref" in schema:
        return _fields(spec, spec["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    parts = (part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ()))
    inherited = {name: field for part in parts for name, field in _fields(spec, part).items()}
    return inherited | schema.get("properties", {})


def _values(sent, fields):
    """A form holds only text, so each value is read as the type that its field has."""
    if sent.media_type == JSON:
        return sent.payload
    values = {}
    for name, value in sent.payload.items():
        values[name] = "a file" if isinstance(value, tuple) else value
        if re.search('"(integer|boolean|number)"', json.dumps(fields.get(name))):
            with suppress(ValueError):
                values[name] = json.loads(value)
    return values | json.loads(values.pop("payload_json", "{}"))


def _errors(schema, values):
    error = best_match(Draft202012Validator(schema).iter_errors(values))
    return [f"{error.json_path}: {error.message[:200]}"] if error else []

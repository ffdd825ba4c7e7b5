"""Builds the API's OpenAPI description, of which docs/reference/openapi.json is a copy."""

import json
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ringback_handlers.api.exchange import IDEMPOTENCY_KEY
from ringback_handlers.api.models import Event, Problem
from ringback_handlers.api.operations import OPERATIONS, Operation
from ringback_handlers.api.task_events import EVENT_STREAM
from ringback_handlers.events import JSON
from ringback_runtime.tasks.idempotency import KEPT_HOURS

Json = dict[str, Any]

PATH = "/v1/openapi.json"

_REFERENCE = "#/components/schemas/{model}"
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
_LAST_READ = {"name": "Last-Event-ID", "in": "header", "schema": {"type": "integer"}}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": f"For {KEPT_HOURS} hours, the same request with the same key does nothing more.",
    "schema": {"type": "string", "pattern": IDEMPOTENCY_KEY},
}


def description() -> str:
    """Returns the API's OpenAPI description, as JSON text."""
    paths: dict[str, Json] = {}
    for each in OPERATIONS:
        paths.setdefault(each.path, {})[each.method.lower()] = _described(each)
    _, schemas = models_json_schema(
        [
            *((each.body, "validation") for each in OPERATIONS if each.body),
            *((each.gives, "serialization") for each in OPERATIONS),
            (Problem, "serialization"),
        ],
        ref_template=_REFERENCE,
    )
    whole = {
        "openapi": "3.1.0",
        "info": {"title": "Ringback", "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas["$defs"],
        },
    }
    return json.dumps(whole, indent=2) + "\n"


def _described(operation: Operation) -> Json:
    """Returns the OpenAPI object for one operation."""
    fields = operation.query.model_json_schema()["properties"] if operation.query else {}
    parameters = [{"name": name, "in": "query", "schema": each} for name, each in fields.items()]
    if "{id}" in operation.path:
        parameters.append(_ID)
    if operation.method == "POST":
        parameters.append(_KEY)
    success = {"description": operation.status.phrase, "content": _content(operation.gives)}
    responses = {str(operation.status.value): success}
    if operation.gives is Event:
        parameters.append(_LAST_READ)
        success["description"] = "Server-sent events. The data of each is an Event, as JSON."
        success["content"] = {EVENT_STREAM: {"schema": {"type": "string"}}}
        responses[str(HTTPStatus.NO_CONTENT.value)] = {"description": "The task has ended."}
    responses["default"] = {"description": "Nothing changed.", "content": _content(Problem)}
    described: Json = {"operationId": operation.run.__name__, "summary": operation.run.__doc__}
    if operation.body:
        described["requestBody"] = {"required": True, "content": _content(operation.body)}
    return described | {"parameters": parameters, "responses": responses}


def _content(model: type[BaseModel]) -> Json:
    """Returns the OpenAPI content object for a JSON body of this model."""
    return {JSON: {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}

"""A script that uses the HTTP API. Each reply is checked against the published description."""

import json
import re
from pathlib import Path

from jsonschema import Draft202012Validator

from ringback_handlers.api.description import description

TOKEN = "a-token-for-the-tests-only"
PUBLISHED = Path(__file__).parents[2] / "docs/reference/openapi.json"
DESCRIPTION = json.loads(description())


class Script:
    def __init__(self, send):
        """`send` takes a method, path, headers and body, and gives a status, headers and text."""
        self._send = send

    def request(self, method, path, body=None, **headers):
        usual = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        given = usual | {name.replace("_", "-"): value for name, value in headers.items()}
        data = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        sent = {name: value for name, value in given.items() if value is not None}
        return Reply(method, path, *self._send(method, path, sent, data))

    def get(self, path, **headers):
        return self.request("GET", path, **headers)

    def post(self, path, body=None, **headers):
        return self.request("POST", path, body, **headers)

    def start(self, description="fix the test", project="orchard", **headers):
        return self.post("/v1/tasks", {"project": project, "description": description}, **headers)

    def follow(self, task=1):
        """Every event, read as an EventSource would."""
        last_read = None
        while (
            reply := self.get(f"/v1/tasks/{task}/events", Last_Event_ID=last_read)
        ).status != 204:
            for event in reply.events:
                last_read = str(event["id"])
                yield event


class Reply:
    def __init__(self, method, path, status, headers, text):
        self.status, self.text = status, text
        self.headers = {name.lower(): value for name, value in headers.items()}
        if text and self.headers["content-type"].startswith("application/json"):
            self.json = json.loads(text)
            if status >= 400:
                _check(self.json, {"$ref": "#/components/schemas/Problem"})
            elif path != "/v1/openapi.json":
                route = re.sub(r"/\d+", "/{id}", path.partition("?")[0].rstrip("/"))
                described = DESCRIPTION["paths"][route][method.lower()]["responses"][str(status)]
                _check(self.json, described["content"]["application/json"]["schema"])

    @property
    def problem(self):
        return self.status, self.json["error"]

    @property
    def events(self):
        assert self.headers["content-type"].startswith("text/event-stream")
        retry, *blocks, rest = self.text.split("\n\n")
        assert (bool(re.fullmatch(r"retry: \d+", retry)), rest) == (True, "")
        events = []
        for block in blocks:
            number, data = re.fullmatch(r"id: (\d+)\ndata: ([^\r\n]+)", block).groups()
            events.append(json.loads(data))
            _check(events[-1], {"$ref": "#/components/schemas/Event"})
            assert events[-1]["id"] == int(number)
        return events


def _check(value, schema):
    Draft202012Validator(schema | {"components": DESCRIPTION["components"]}).validate(value)

"""Serves the page's own files, which hold nothing private."""

import gzip
import hashlib
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath

from ringback_handlers.events import HttpReply, HttpRequest

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".webmanifest": "application/manifest+json",
}
_WORKER = "worker.js"


def asset(name: str, request: HttpRequest) -> HttpReply:
    """Returns the reply for one file: compressed, or empty if the browser has it, or a 404."""
    if name not in _contents():
        return HttpReply(HTTPStatus.NOT_FOUND, "Not found\n")
    kind = _TYPES[PurePath(name).suffix]
    headers = {"etag": f'W/"{version()}"', "cache-control": "no-cache", "vary": "accept-encoding"}
    if name == _WORKER:  # Otherwise it could act only for its own folder, and not for the page.
        headers["service-worker-allowed"] = "../"
    if version() in request.headers.get("if-none-match", ""):
        return HttpReply(HTTPStatus.NOT_MODIFIED, "", kind, headers)
    if kind == "image/png" or "gzip" not in request.headers.get("accept-encoding", ""):
        return HttpReply(HTTPStatus.OK, _contents()[name], kind, headers)
    return HttpReply(HTTPStatus.OK, _compressed(name), kind, headers | {"content-encoding": "gzip"})


@cache
def version() -> str:
    """Returns a digest of all the files, by which an open page learns of an upgrade."""
    return hashlib.sha256(b"".join(_contents().values())).hexdigest()[:16]


@cache
def _contents() -> dict[str, bytes]:
    """Returns each file by name. The stylesheets are joined as one, with `base.css` first."""
    static = sorted((files(__package__) / "static").iterdir(), key=lambda each: each.name)
    styles = (each for each in (files(__package__) / "styles").iterdir() if each.name[0] != ".")
    in_order = sorted(styles, key=lambda each: (each.name != "base.css", each.name))
    served = {f.name: f.read_bytes() for f in static if PurePath(f.name).suffix in _TYPES}
    return served | {"page.css": b"\n".join(each.read_bytes() for each in in_order)}


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_contents()[name], mtime=0)

"""Serves the page's own files, which hold nothing private."""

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


def asset(path: str, request: HttpRequest) -> HttpReply:
    """Returns the reply for one file, or a 404.

    The page names its scripts and styles under their version, so a browser keeps those for good.
    """
    folder, _, name = path.rpartition("/")
    if name not in _contents():
        return HttpReply(HTTPStatus.NOT_FOUND, "Not found\n")
    content, kind = _contents()[name], _TYPES[PurePath(name).suffix]
    headers = {"etag": f'W/"{version()}"', "cache-control": "no-cache"}
    if folder == version():
        headers["cache-control"] = "max-age=31536000, immutable"
    if name == _WORKER:  # Otherwise it could act only for its own folder, and not for the page.
        headers["service-worker-allowed"] = "../"
    if version() in request.headers.get("if-none-match", ""):
        return HttpReply(HTTPStatus.NOT_MODIFIED, "", kind, headers)
    if name == "index.html":
        content = content.replace(b"{version}", version().encode())
    return HttpReply(HTTPStatus.OK, content, kind, headers)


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

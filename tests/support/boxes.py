"""Sends what the page's message box does: files in slices, and then their message."""

import base64
import secrets

from ringback_runtime.page.uploads import SLICE_BYTES


def slices_of(name, content, **more):
    about = {"id": secrets.token_hex(8), "name": name, "size": len(content), **more}
    starts = enumerate(range(0, len(content), SLICE_BYTES))
    return [
        about | {"index": index, "base64": base64.b64encode(content[at:][:SLICE_BYTES]).decode()}
        for index, at in starts
    ]


def upload(browser, name, content, **more):
    for each in (slices := slices_of(name, content, **more)):
        browser.ask("upload", **each)
    return slices[0]["id"]


def send(browser, operation, text="", **more):
    """Returns the reply, which has a `problem` if it is a refusal."""
    return browser.request(operation, {"id": secrets.token_hex(8), "text": text, **more}).json

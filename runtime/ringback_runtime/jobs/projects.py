"""Describes the job that adds a project, and checks the names and addresses that it may hold.

Both the action and the machine check them, since a machine does not trust the store.
"""

import re
from typing import Literal, Self

from pydantic import BaseModel

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.values import PROJECT_NAME

NO_FOLDER = "no folder of projects is set; at your terminal, run: ringback project.folder PATH"

_HOST = r"(?P<host>[A-Za-z0-9][A-Za-z0-9.-]*)"
_USER = r"[A-Za-z0-9][\w.-]*@"
_PATH = r"(?P<path>[\w~][\w.~+-]*(?:/[\w.~+-]+)*)"
_ADDRESSES = (
    rf"https://{_HOST}(?::[0-9]{{1,5}})?/{_PATH}",
    rf"ssh://(?:{_USER})?{_HOST}(?::[0-9]{{1,5}})?/{_PATH}",
    rf"{_USER}{_HOST}:/?{_PATH}",
)


class Remote(BaseModel):
    """A repository that may be cloned: one on another host, reached by https or ssh."""

    url: str
    host: str
    path: str

    @classmethod
    def read(cls, typed: str) -> Self:
        """Parses an address as it is pasted, or GitHub's owner/name, or raises."""
        url = re.sub(r"[?#].*", "", typed.strip().strip("<>`\"'")).rstrip("./")
        url = re.sub(r"(?i)^(?:https|ssh):", lambda scheme: scheme[0].lower(), url)
        if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]*/[\w.-]+", url):
            url = f"github.com/{url}"
        if re.match(r"[\w-]+(?:\.[\w-]+)+/", url):
            url = f"https://{url}"
        if re.match(r"https?://[^/]*@|\w+://[^/@]*:[^/]*@", url):
            raise RingbackError(
                "leave the name and token out of that address; I clone with your machine's own"
                " ssh key or credential helper"
            )
        matches = (re.fullmatch(each, url, re.ASCII) for each in _ADDRESSES)
        if (found := next(filter(None, matches), None)) is None or ".." in url:
            raise RingbackError("I clone only an https or ssh address, or GitHub's owner/name")
        return cls(url=url, host=found["host"].lower(), path=found["path"].removesuffix(".git"))

    @property
    def shown(self) -> str:
        return f"{self.host}/{self.path}"


class Addition(BaseModel):
    """The arguments of a job that adds a project, in a machine's folder of projects."""

    how: Literal["existing", "new", "clone"]
    name: str
    """The folder's name. An existing one may be named as it is spoken, or not at all."""
    url: str = ""

    @property
    def in_words(self) -> str:
        """What is added, as in "the new project orchard"."""
        if self.how == "clone":
            return f"a clone of {Remote.read(self.url).shown} as {self.name}"
        if self.how == "new":
            return f"the new, empty project {self.name}"
        return f"the folder {self.name}" if self.name else "a folder"

    def require_plain_name(self) -> None:
        """Raises unless the name is that of a visible folder, with no path."""
        if re.search(r"^[.~]|[/\\]", self.name):
            raise RingbackError("name a folder that is directly in your folder of projects")
        if self.how != "existing" and not re.fullmatch(PROJECT_NAME, self.name):
            raise RingbackError("name it with up to 40 letters, digits, spaces, dots and dashes")


def name_from(folder: str) -> str:
    """Returns a folder's or repository's name, changed as little as makes it a project's."""
    return re.sub(r"[^\w .-]+", "-", folder).lstrip("_ .-")[:40].rstrip(" .-")

"""Passes chat files to an agent, and collects the files that the agent asks to send back.

Only an ordinary file of the project's own is sent. The agent just names the file, which is then
checked and read here, outside the sandbox.
"""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.store.files import (
    LARGEST_FILE,
    file_key,
    file_name,
    is_file_key,
    picture_type,
    with_picture_ending,
)
from ringback_runtime.tasks.chat_posts import Answer
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.wording import ATTACHED
from ringback_runtime.text.redactor import SHORTEST_SECRET

_MOST_FILES = 10
_READABLE = re.compile(rf"[^\0-\x08\x0e-\x1f\ufffd]{{{SHORTEST_SECRET},}}")
# A code block matches too, so that a line inside one is passed over.
_ATTACH = re.compile(
    r"""
      ^```.*?(?:^```|\Z)
    | ^(?P<bullet>[-*][ ]|[0-9]{1,2}\.[ ])?
      (?: (?:Attach(?::[ \t]|\uff1a)|\*\*Attach(?::\*\*|\*\*:))[ \t]*+`?(?P<path>[^\n`]{1,1000}?)`?
        | !\[(?P<caption>[^\n\]]{0,300})\]
          \(<?(?:file://)?(?P<picture>[^\n`:<>"]{1,1000}?)>?(?:[ ]"[^\n"]{0,300}")?\)
      )[ \t\r]*$
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


def folder_in(run_folder: Path) -> Path:
    """Returns the run's attachments folder, which the sandbox can read but not write to."""
    return run_folder / "attachments"


def lay_out(context: Context, keys: Iterable[str], run_folder: Path) -> list[str]:
    """Writes the stored files with these keys into the run's attachments folder.

    Returns the names of those that have expired.
    """
    expired = []
    for key in filter(is_file_key, keys):
        if (content := context.files.get(key)) is None:
            expired.append(file_name(key))
        else:
            (make_directory(folder_in(run_folder)) / key).write_bytes(content)
    return expired


def collect(context: Context, task: Task, account: str, places: Places) -> Answer:
    """Stores each file named on an `Attach:` line of the agent's report, and returns the answer.

    A line that is only a Markdown picture of a local file counts too, since agents write those
    unasked. Each such line is rewritten to say that the file is attached, or why it is not.
    """
    keys: list[str] = []

    def take(line: re.Match[str]) -> str:
        if not (named := line["path"] or (line["picture"] or "").replace("%20", " ")):
            return line[0]
        is_loose = line["path"] and not line[0].startswith("Attach")
        if is_loose and " " in named and "`" not in line[0]:  # It is likelier to be a sentence.
            return line[0]
        return f"{line['bullet'] or ''}{store(named, line)}"

    def store(named: str, line: re.Match[str]) -> str:
        caption = f" ({line['caption']})" if line["caption"] else ""
        try:
            if len(keys) >= _MOST_FILES:
                raise RingbackError(f"only {_MOST_FILES} files can be sent at once")
            content = _read(named, places)
            if context.redact.holds_credential(_text_in(content)):
                raise RingbackError("it holds a credential")
        except RingbackError as refusal:
            return f"Not attached: `{named}`{caption}, because {refusal}."
        key = file_key(with_picture_ending(context.redact(named), content))
        context.files.put(key, content)
        keys.append(key)
        return f"{ATTACHED} `{named}`{caption}"

    return Answer(_ATTACH.sub(take, account), tuple(keys))


def _text_in(content: bytes) -> str:
    """Returns a file's text. Searching all of a picture's bytes would take a second a megabyte."""
    text = content.decode(errors="replace")
    return "\n".join(_READABLE.findall(text)) if picture_type(content) else text


def _read(named: str, places: Places) -> bytes:
    """Reads a file that the agent named, raising if it is private or outside the project."""
    written, resolved = places.forms(named)
    if not resolved.is_relative_to(places.project) or resolved == places.project:
        raise RingbackError("it is outside the project")
    guards = (
        places.is_credential,
        lambda path: places.is_private(path) and not places.is_free(path),
        places.is_inside_git,
        places.is_agent_settings,
    )
    if any(guard(path) for guard in guards for path in (written, resolved)):
        raise RingbackError("it is private")
    try:
        return _read_without_links(places.reach(places.top), resolved.relative_to(places.top).parts)
    except OSError:
        raise RingbackError("it is not a file that can be read") from None


def _read_without_links(top: Path, steps: tuple[str, ...]) -> bytes:
    """Reads the ordinary file at `steps` below `top`, following no link.

    The path is opened one step at a time, since the agent could swap a folder for a link after the
    checks. A file that is empty, too large or hard-linked is refused.
    """
    with ExitStack() as opened:
        handle = os.open(top, os.O_RDONLY)
        opened.callback(os.close, handle)
        for step in steps:
            handle = os.open(step, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=handle)
            opened.callback(os.close, handle)
        status = os.fstat(handle)
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
            raise RingbackError("it is not an ordinary file")
        with open(handle, "rb", closefd=False) as file:
            content = file.read(LARGEST_FILE + 1)
    if not 0 < len(content) <= LARGEST_FILE:
        raise RingbackError(f"it is over {LARGEST_FILE >> 20} MB" if content else "it is empty")
    return content

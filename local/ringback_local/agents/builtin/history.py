"""Stores each of the built-in agent's conversations as an append-only file of JSON lines."""

import re
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, TypeAdapter

from ringback_local.agents.builtin.conversation import Conversation, Entry
from ringback_local.machine.json_lines import append_line
from ringback_runtime.settings.private_files import create_file

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="type")])
_SESSION = re.compile("[0-9a-f]{32}")
"""The form of a session's name. It comes from the store, which others in a deployment can write."""


class History:
    """One conversation's file, and the `Conversation` that its entries add up to."""

    def __init__(self, file: Path) -> None:
        self.id = file.stem
        self.conversation = Conversation()
        self._file = file
        for line in file.read_bytes().splitlines():
            with suppress(ValueError):  # Half written when a run was killed.
                self.conversation.apply(_ENTRY.validate_json(line))

    @classmethod
    def new(cls, folder: Path, content: bytes = b"") -> Self:
        """Creates a history with a fresh id in `folder`, starting with `content`."""
        create_file(file := folder / f"{uuid.uuid4().hex}.jsonl", content)
        return cls(file)

    @classmethod
    def find(cls, folder: Path, session: str) -> Self | None:
        """Loads a session's history, or returns None if it is missing or has no messages."""
        file = folder / f"{session}.jsonl"
        if not _SESSION.fullmatch(session) or not file.is_file():
            return None
        history = cls(file)
        return history if history.conversation.messages else None

    @staticmethod
    def erase(folder: Path, session: str) -> None:
        """Deletes a session's history, and those of its child agents."""
        if _SESSION.fullmatch(session):
            (folder / f"{session}.jsonl").unlink(missing_ok=True)
            shutil.rmtree(folder / session, ignore_errors=True)

    def fork(self) -> Self:
        """Returns a copy of this history under a new id."""
        return self.new(self._file.parent, self._file.read_bytes())

    def child(self) -> Self:
        """Creates an empty history for a child agent.

        It goes in a folder named after this history, so that the two can be erased together.
        """
        return self.new(self._file.with_suffix(""))

    def add(self, entry: Entry) -> None:
        """Appends an entry to the file, and applies it to the conversation."""
        append_line(self._file, entry)
        self.conversation.apply(entry)

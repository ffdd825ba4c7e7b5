"""Reads a TOML file as people save it, or says what is wrong without quoting a value."""

import re
import stat
from pathlib import Path

import tomlkit
from pydantic import BaseModel, ValidationError
from tomlkit.exceptions import ParseError, TOMLKitError

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.text_files import text_in

_LARGEST_FILE = 1024 * 1024


def read_toml(file: Path) -> tomlkit.TOMLDocument:
    """Parses a TOML file, or raises if it is invalid, too large or writable by anyone.

    A file that does not exist gives an empty document.
    """
    try:
        status = file.stat()
    except FileNotFoundError:
        return tomlkit.document()
    if status.st_mode & stat.S_IWOTH:
        raise RingbackError(f"{file} can be written by anyone; run: chmod 600 {file}")
    if status.st_size > _LARGEST_FILE:
        raise RingbackError(f"{file} is over 1 MB, too large to be a settings file")
    text = text_in(file.read_bytes(), file)
    try:
        return tomlkit.parse(text)
    except ParseError as error:
        raise RingbackError(f"{file}, {_syntax_problem(text, error)}") from None
    except TOMLKitError as error:
        raise RingbackError(f"{file}: {error}") from None


def problem_in(error: ValidationError, model: type[BaseModel], *, whose: str = "its") -> str:
    """Says in one line what is wrong with a TOML table that the pydantic model refused."""
    # A misspelt key is also a missing one, and the spelling is what to fix.
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = "".join(map(str, problem["loc"][:1]))
    match problem["type"]:
        case "extra_forbidden":
            return f"{key} is not one of {whose} keys: {', '.join(model.model_fields)}"
        case "missing":
            return f"{key} is missing"
        case "too_short" | "string_too_short":
            return f"{key} is empty"
        case "list_type":
            return f'{key} must be a list, such as ["one", "two"]'
        case "value_error":
            return f"{key} {problem['msg'].removeprefix('Value error, ')}".strip()
    return f"{key}: {problem['msg']}"


def _syntax_problem(text: str, error: ParseError) -> str:
    """Describes a TOML syntax error by its line and key, without quoting the value."""
    if repeated := re.match(r'Key "[\w .-]+" already exists', str(error)):
        return f"near line {error.line}: {repeated[0]}; keep one of them"
    # The parser's own message can quote the value, which may be a secret.
    line = "".join(text.splitlines()[error.line - 1 : error.line])
    key = re.match(r"\s*([\w.-]+)\s*[=:]", line)
    subject = key[1] if key else "this line"
    return f'line {error.line}: {subject} is not valid TOML; write name = "value" in plain quotes'

"""Custom tools, which the owner writes as Python files for the voice model and chat to use.

Those files import only `tool` from here, so this module imports nothing slow.
"""

from collections.abc import Callable
from typing import Any, TypeVar, overload

__all__ = ["tool"]

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, needs_pin: bool = True, only_reads: bool = False) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, needs_pin: bool = True, only_reads: bool = False
) -> F | Callable[[F], F]:
    """Marks a function as a tool. It must have the same name as its file.

    The decorator does nothing at run time: Ringback reads it from the source, without running the
    file.
    """
    return function or (lambda marked: marked)

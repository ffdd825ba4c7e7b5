"""Has glibc return freed memory to the system. With another C library, these do nothing."""

import ctypes

_C_LIBRARY, _M_ARENA_MAX = ctypes.CDLL(None), -8


def share_one_arena() -> None:
    """Has all threads allocate from one arena, or each would keep all that it had freed."""
    _call("mallopt", _M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    _call("malloc_trim", 0)


def _call(function: str, *arguments: int) -> None:
    if call := getattr(_C_LIBRARY, function, None):
        call(*arguments)

"""Defines `FORMAT`, the one number that says which releases can open some stored data.

It rises with any change to the tables or to the shape of a record. Even a new field counts: an
older release would read the record without it, and then write it back so.
"""

from ringback_runtime.errors import RingbackError

FORMAT = 2


class NewerData(RingbackError):
    """Raised when data was written by a later release, in a format that this one cannot open."""

    def __init__(self, what: object, found: int) -> None:
        super().__init__(
            f"{what} is from a later Ringback (data format {found}, and this one has {FORMAT}),"
            " so it was left as it is; upgrade this one"
        )


def require_known(what: object, found: int) -> None:
    """Raises `NewerData`, naming `what`, if the format `found` is later than this release's."""
    if found > FORMAT:
        raise NewerData(what, found)

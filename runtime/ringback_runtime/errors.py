"""Defines the error whose message is meant to be read by the owner."""


class RingbackError(Exception):
    """A refusal or failure, as one line that names the cause and the fix."""


class Killed(RingbackError):
    """Raised when a signal ended a program that the work needed, so another try may succeed."""

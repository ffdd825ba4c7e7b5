"""Defines the error whose message is meant to be read by the owner."""


class RingbackError(Exception):
    """A refusal or failure, as one line that names the cause and the fix."""

"""Serves the requests that wait for the owner."""

from ringback_handlers.page.request import Operations

OPERATIONS: Operations = {}

"""Enrols passkeys."""

from ringback_handlers.page.request import Operations

OPERATIONS: Operations = {}

"""Serves a task's conversation."""

from ringback_handlers.page.request import Operations

OPERATIONS: Operations = {}

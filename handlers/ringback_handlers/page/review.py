"""Serves a task's check and changed files."""

from ringback_handlers.page.request import Operations

OPERATIONS: Operations = {}

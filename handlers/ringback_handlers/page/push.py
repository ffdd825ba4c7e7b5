"""Subscribes a browser to Web Push."""

from ringback_handlers.page.request import Operations

OPERATIONS: Operations = {}

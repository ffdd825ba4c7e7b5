"""Takes files from the page."""

from ringback_handlers.page.request import Operations

OPERATIONS: Operations = {}

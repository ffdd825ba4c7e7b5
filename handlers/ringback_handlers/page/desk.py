"""Lists the sessions at the owner's desk for the page."""

from ringback_handlers.page.request import Operations

OPERATIONS: Operations = {}

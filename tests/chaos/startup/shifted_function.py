"""A function's real handler on the shifted clock. Lambda's Python is started without `site`."""

import os
import time
from pkgutil import resolve_name
from types import SimpleNamespace

from sitecustomize import offset

_handler = resolve_name(os.environ["CHAOS_HANDLER"])


def handle(event, invocation):
    def remaining():
        return invocation._epoch_deadline_time_in_ms - (time.time() - offset[0]) * 1000

    return _handler(event, SimpleNamespace(get_remaining_time_in_millis=remaining))

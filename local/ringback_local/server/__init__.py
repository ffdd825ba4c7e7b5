"""The processes and threads of `serve` and `worker`: gunicorn, the couriers and the worker."""

import sys

# requests loads these if another package has installed them, as diff-cover does chardet. It works
# as well without them, and a server would hold them for weeks.
for _unused in ("chardet", "simplejson"):
    sys.modules.setdefault(_unused, None)  # type: ignore[arg-type]

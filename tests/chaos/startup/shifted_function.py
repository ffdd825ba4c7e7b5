"""A function's real handler on the shifted clock. Lambda's Python is started without `site`."""

import os
from pkgutil import resolve_name

import sitecustomize  # noqa: F401

handle = resolve_name(os.environ["CHAOS_HANDLER"])

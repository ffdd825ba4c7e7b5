"""Derives a short name from a path. Stored data is found by these, so they may never change."""

import hashlib
import os
from pathlib import Path


def name_for(path: Path) -> str:
    """Returns 16 hex digits of a path's hash, to name a file or folder that is kept for it."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]

"""Carries to the background service the variables that agents need of the owner's shell.

Many are secret, so they go in an owner-only file, and the service's own file holds only its path.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from ringback_runtime.errors import RingbackError

FILE_NAME = "service-variables.json"
FILE_VARIABLE = "RINGBACK_VARIABLES_FILE"


def carried_for(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables in the file that this environment names, if it names one."""
    if not (file := environment.get(FILE_VARIABLE)):
        return {}
    try:
        return {name: str(value) for name, value in json.loads(Path(file).read_bytes()).items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, AttributeError):
        raise RingbackError(f"{file} is damaged; run: ringback service.install") from None

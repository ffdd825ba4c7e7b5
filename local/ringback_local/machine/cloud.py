"""Connects this machine to a deployment on AWS.

Its imports are lazy, because boto3 is an extra and is slow to import.
"""

import re
import socket
from typing import TYPE_CHECKING

from ringback_local.machine.extras import require_extra
from ringback_runtime.context import Clock, Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.pin import Pin
from ringback_runtime.settings.schema import Settings

if TYPE_CHECKING:
    from ringback_infra.deployment import Deployment


def machine_name(settings: Settings) -> str:
    """Returns this machine's name in a deployment: the setting, or one made from its host name."""
    host = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower().partition(".")[0]).strip("-")
    return settings.machine_name or host[:32] or "machine"


def joined_as(settings: Settings) -> str | None:
    """Returns the name that tasks and jobs record for this machine, or None with no deployment."""
    return machine_name(settings) if settings.deployment else None


def find_deployment(settings: Settings, *, is_patient: bool = False) -> "Deployment":
    """Returns the deployment that the settings name. Raises if the `aws` extra is missing.

    With `is_patient`, its calls to AWS are retried for longer.
    """
    require_extra("aws")
    from ringback_infra.discovery import find

    return find(settings, is_patient=is_patient)


def remember_deployment(home: Home, deployment: "Deployment") -> None:
    """Saves the deployment's name and region in the settings, so that later commands use it."""
    home.set("deployment", deployment.names.deployment)
    home.set("aws_region", deployment.names.region)


def joined_context(deployment: "Deployment", own: Settings, clock: Clock) -> Context:
    """Returns a context with the deployment's store, and its settings merged with local ones."""
    from ringback_infra.discovery import read_published
    from ringback_infra.settings_sync import with_deployment_settings

    if (published := read_published(deployment, own)) is None:
        names = deployment.names
        raise RingbackError(
            f"account {names.account} has no deployment {names.deployment} in {names.region};"
            " check the settings deployment and aws_region, or run: ringback deploy"
        )
    published.require_todays_format()
    # A machine knows only whether the deployment has a PIN.
    theirs = Pin("deployment" if published.has_pin else None)
    return deployment.context(with_deployment_settings(own, published), theirs, clock)

"""Puts a gateway in front of each known model API, so that an ACP program never holds its key."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from ringback_local.agents.gateway import Gateway
from ringback_local.machine.route import Route
from ringback_runtime.settings.agents import OPENCODE_SETTINGS


class Service(NamedTuple):
    """A model API's default URL, and how a program is told to use another."""

    variable: str
    """The environment variable in which a program looks for the service's address."""
    url: str
    form: str = "{url}"
    """The variable's value, in which `{url}` stands for the gateway's address."""


_OPENCODE = json.dumps(
    {**OPENCODE_SETTINGS, "provider": {"opencode": {"options": {"baseURL": "{url}"}}}}
)

SERVICES = {
    "ANTHROPIC_API_KEY": Service("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "OPENAI_API_KEY": Service("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "GEMINI_API_KEY": Service(
        "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"
    ),
    "OPENCODE_API_KEY": Service("OPENCODE_CONFIG_CONTENT", "https://opencode.ai/zen/v1", _OPENCODE),
}


def gateways_for(
    keys: Mapping[str, str], environment: Mapping[str, str], route: Route
) -> tuple[list[Gateway], dict[str, str]]:
    """Returns a gateway for each key, and the environment that points the program at them.

    If the owner set an address for a service, its gateway forwards to that address.
    """
    gateways, variables = [], dict(environment)
    for name, key in keys.items():
        service = SERVICES[name]
        given = environment.get(service.variable, "")
        gateway = Gateway(given if given.startswith("http") else service.url, key, route)
        gateways.append(gateway)
        variables[name] = gateway.token
        variables[service.variable] = service.form.replace("{url}", gateway.url)
    return gateways, variables

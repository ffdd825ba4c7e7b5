"""Knows the models' keys that a gateway can hold for a program, and how it is told of one."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from ringback_local.agents.gateway import Gateway
from ringback_runtime.settings.agents import OPENCODE_SETTINGS


class Service(NamedTuple):
    variable: str
    """Where a program looks for the service's address."""
    url: str
    form: str = "{url}"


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
    keys: Mapping[str, str], environment: Mapping[str, str]
) -> tuple[list[Gateway], dict[str, str]]:
    """Gives them with the program's variables. An address that the owner set is theirs now."""
    gateways, variables = [], dict(environment)
    for name, key in keys.items():
        service = SERVICES[name]
        given = environment.get(service.variable, "")
        gateways.append(gateway := Gateway(given if given[:4] == "http" else service.url, key))
        variables[name] = gateway.token
        variables[service.variable] = service.form.replace("{url}", gateway.url)
    return gateways, variables

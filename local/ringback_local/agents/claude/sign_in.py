"""Chooses the sign-in that a task's Claude Code uses, and signs its requests in the worker.

Ringback's own key comes first, unless `claude_sign_in` says otherwise. After it the order is Claude
Code's own. No secret goes to the program but its own login, which Ringback never reads.
"""

import re
from pathlib import Path
from threading import Lock

from ringback_local.agents.adapter import Setup
from ringback_local.agents.claude.access import Access, Provider
from ringback_local.agents.claude.credentials import Credentials
from ringback_local.agents.protocol import Sign, Signed
from ringback_local.machine.claude_desk import MODEL_NAMES, Desk, custom_headers, desk_in, is_on
from ringback_local.machine.route import CLIENT_CERT
from ringback_runtime.errors import RingbackError

OWN_KEY, LOGIN = "anthropic_api_key", "its own login"

_KEY, _TOKEN, _OAUTH = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"
_BEARER, _HELPER = "AWS_BEARER_TOKEN_BEDROCK", "apiKeyHelper"
_CLOUDS: dict[Provider, str] = {"bedrock": "Amazon Bedrock", "vertex": "Google Vertex AI"}
_OTHER_CLOUDS = re.compile(r"CLAUDE_CODE_USE_(FOUNDRY|MANTLE|ANTHROPIC_\w+)")
_ABOUT_A_CLOUD = re.compile(
    r"AWS_(DEFAULT_)?REGION|CLOUD_ML_REGION|VERTEX_REGION_\w+"
    r"|ANTHROPIC_BEDROCK_(REGION_PREFIX|SERVICE_TIER)"
)


class SignIn:
    """How a task's Claude Code reaches its model from one project, or from none."""

    def __init__(self, setup: Setup, project: Path | None) -> None:
        settings, desk = setup.settings, desk_in(setup.inherited, project)
        self.route, self._url = desk.route, settings.anthropic_api_url
        self.elsewhere = other_service(desk, self._url)
        """Where the desk's Claude Code sends its requests, if not to Anthropic's own API."""
        is_desks = settings.claude_sign_in == "desk" or (desk.is_managed and self.elsewhere)
        own = None if is_desks else settings.anthropic_api_key
        self.key = own.get_secret_value() if own else None
        if own:  # Another service's names for models would mean nothing to Anthropic's.
            names = filter(MODEL_NAMES.fullmatch, () if self.elsewhere else desk.variables)
            desk = Desk({name: desk.variables[name] for name in names}, {})
        self._desk, self._lock = desk, Lock()
        self._provider: Provider = next(
            (each for each in _CLOUDS if is_on(desk, f"CLAUDE_CODE_USE_{each.upper()}")),
            "anthropic",
        )
        self._credentials = Credentials(setup, desk, project)

    @property
    def name(self) -> str:
        """The sign-in's name, as the owner knows it."""
        if self.key:
            return OWN_KEY
        given = {*self._desk.variables, *self._desk.helpers}
        found = (name for name in (_TOKEN, _HELPER, _KEY, _OAUTH) if name in given)
        return _CLOUDS.get(self._provider) or next(found, LOGIN)

    def access(self) -> Access:
        """Returns what the driver needs to lead Claude Code to its model, which is no secret."""
        given, provider = self._desk.variables, self._provider
        for name in filter(_OTHER_CLOUDS.fullmatch, given):
            if is_on(self._desk, name):
                raise RingbackError(f"tasks cannot use {name}; set anthropic_api_key for them")
        patterns = (MODEL_NAMES, *([_ABOUT_A_CLOUD] if provider in _CLOUDS else []))
        variables = {n: given[n] for n in given if any(each.fullmatch(n) for each in patterns)}
        url, stand_in = given.get(f"ANTHROPIC_{provider.upper()}_BASE_URL", ""), None
        if provider == "bedrock":
            variables["AWS_REGION"], stand_in = self._credentials.aws_region, _BEARER
        elif provider == "vertex":
            variables["ANTHROPIC_VERTEX_PROJECT_ID"] = self._credentials.google_project()
            variables["CLAUDE_CODE_SKIP_VERTEX_AUTH"] = "1"
        else:
            url = given.get("ANTHROPIC_BASE_URL", self._url)
            stand_in = {LOGIN: None, _OAUTH: _OAUTH, _TOKEN: _TOKEN}.get(self.name, _KEY)
        if provider in _CLOUDS:
            variables[f"CLAUDE_CODE_USE_{provider.upper()}"] = "1"
        has_more = bool(custom_headers(given)) or CLIENT_CERT in self.route.variables
        return Access(
            provider=provider,
            url=url,
            variables=variables,
            stand_in=stand_in,
            uses_login=self.name == LOGIN,
            is_direct=self.name == LOGIN and not has_more,
        )

    def sign(self, request: Sign) -> Signed:
        """Returns the headers that sign one request in, or the reason why there are none."""
        with self._lock:
            try:
                if request.was_refused and not self._credentials.expire():
                    return Signed(id=request.id)
                headers = self._headers(request) | custom_headers(self._desk.variables)
                if not all(each.isascii() and each.isprintable() for each in headers.values()):
                    raise RingbackError(f"{self.name} gave more than a key, or one that is damaged")
            except RingbackError as error:
                return Signed(id=request.id, problem=str(error))
        return Signed(id=request.id, headers=headers)

    def _headers(self, request: Sign) -> dict[str, str]:
        """Returns the headers in which Claude Code itself would have sent its credential."""
        given, provider = self._desk.variables, self._provider
        if provider == "bedrock" and _BEARER in given:
            return _bearing(given[_BEARER])
        if provider in _CLOUDS and is_on(self._desk, f"CLAUDE_CODE_SKIP_{provider.upper()}_AUTH"):
            return _bearing(given.get(_TOKEN))  # The company's own gateway signs them.
        if provider == "bedrock":
            return self._credentials.aws_headers(request)
        if provider == "vertex":
            return self._credentials.google_headers()
        if self.name == _OAUTH:
            return _bearing(given[_OAUTH])
        helped = self._credentials.api_key() if self.name == _HELPER else None
        key = self.key or given.get(_KEY) or helped
        return _bearing(given.get(_TOKEN) or helped) | ({"x-api-key": key.strip()} if key else {})


def other_service(desk: Desk, anthropics: str) -> str | None:
    """Names the service that the desk's Claude Code uses, unless it is Anthropic's own API."""
    for provider, name in _CLOUDS.items():
        if is_on(desk, f"CLAUDE_CODE_USE_{provider.upper()}"):
            return name
    url = desk.variables.get("ANTHROPIC_BASE_URL", anthropics)
    return None if url.rstrip("/") == anthropics.rstrip("/") else "a gateway (ANTHROPIC_BASE_URL)"


def _bearing(token: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {token.strip()}"} if token else {}

"""Leads Claude Code to its model and to the internet, with stand-ins for every secret.

Its requests go to a gateway, which has the worker sign each one. Only with its own login, and
nothing to add to that, does it reach the model by itself.
"""

import re
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import closing
from hashlib import sha256
from typing import Literal

from pydantic import BaseModel

from ringback_local.agents.gateway import TOKEN_HEADER, Gateway, refuse
from ringback_local.agents.protocol import Ended, Sign, Signed
from ringback_local.machine.route import END_OF_HEAD, Route, header_in, status_of
from ringback_local.sandbox.proxy import lend_proxy

Provider = Literal["anthropic", "bedrock", "vertex"]

_PATHS = {
    "bedrock": re.compile(
        r"/model/\w[\w.:%-]*/(invoke(-with-response-stream)?|count-tokens)"
        r"|/inference-profiles(/\w[\w.:%-]*)?(\?[!-~]*)?"
    ),
    "vertex": re.compile(
        r"/projects/\w[\w.:-]*/locations/[a-z0-9-]+/publishers/anthropic/models"
        r"/\w[\w.@%\[\]-]*:(streamRawPredict|rawPredict)(\?[!-~]*)?"
    ),
}


class Access(BaseModel):
    """Where Claude Code's model is, and what the program is told about signing in to it."""

    provider: Provider = "anthropic"
    url: str = ""
    """The model's address. For a cloud it is empty unless the owner has named one."""
    variables: dict[str, str] = {}
    stand_in: str | None = None
    """The variable in which Claude Code gets the gateway's token, in place of a credential."""
    uses_login: bool = False
    is_direct: bool = False


class ModelGateway(Gateway):
    """A gateway to Anthropic, Bedrock or Vertex, whose credential `sign` supplies."""

    def __init__(
        self, access: Access, route: Route, sign: Callable[[Sign], Awaitable[Signed]]
    ) -> None:
        super().__init__(access.url, "", route)
        self._access, self._sign = access, sign
        self._paths = _PATHS.get(access.provider, self._paths)
        self.problem = ""
        """Why the last request could not be signed, if it could not."""

    async def variables(self) -> dict[str, str]:
        """Opens what Claude Code needs, and returns the variables that lead it there."""
        access = self._access
        given = access.variables | self._route.authorities | await lend_proxy(self._route)
        if access.is_direct:
            return given | {"ANTHROPIC_BASE_URL": access.url}
        await self.open()
        cloud = "" if access.provider == "anthropic" else f"{access.provider.upper()}_"
        given[f"ANTHROPIC_{cloud}BASE_URL"] = self.url
        if not access.uses_login:  # Or a company's managed settings would lead it past the gateway.
            given["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"] = "1"
        if access.stand_in:
            return given | {access.stand_in: self.token}
        return given | {"ANTHROPIC_CUSTOM_HEADERS": f"{TOKEN_HEADER}: {self.token}"}

    def explained(self, ended: Ended) -> Ended:
        """Returns a run's ending with what only the gateway knows: why, or when to try again."""
        if self.problem and ended.how in ("failed", "outage"):
            return Ended(how="outage", account=f"It could not sign in, because {self.problem}.")
        return self.with_retry_time(ended)

    async def _pass_on(
        self, method: str, path: str, headers: list[str], reader: StreamReader, writer: StreamWriter
    ) -> None:
        body = await reader.readexactly(int(header_in(headers, "content-length") or 0))
        await self._send(method, path, headers, body, reader, writer)

    async def _send(
        self,
        method: str,
        path: str,
        headers: list[str],
        body: bytes,
        reader: StreamReader,
        writer: StreamWriter,
    ) -> None:
        """Sends a request with its credential, and once more if that was stale and is renewed."""
        url = self._address_for(path)
        request = Sign(method=method, url=url, digest=sha256(body).hexdigest())
        signed = await self._sign(request)
        while not signed.problem:
            replaced = {*signed.headers, "content-length"}
            lines = [h for h in headers if h.partition(":")[0].lower() not in replaced]
            lines = [each for each in lines if not self._bears_token(each)]
            lines += [
                f"{n}: {v}" for n, v in (signed.headers | {"content-length": len(body)}).items()
            ]
            if not (connection := await self._request(method, url, lines, reader, writer)):
                return
            theirs, onward = connection
            with closing(onward):
                onward.write(body)
                head = await theirs.readuntil(END_OF_HEAD)
                if is_refusal(head) and not request.was_refused:
                    request = request.model_copy(update={"was_refused": True})
                    if (signed := await self._sign(request)).headers or signed.problem:
                        continue
                self.problem = ""
                await self._forward_response(theirs, writer, head)
                return
        self.problem = signed.problem
        await refuse(reader, writer, "401 Unauthorized")

    def _address_for(self, path: str) -> str:
        """Returns a request's whole address. A cloud has a host for each region and service."""
        access = self._access
        if access.url:
            return access.url.rstrip("/") + path
        if access.provider == "bedrock":
            service = "bedrock-runtime" if path.startswith("/model/") else "bedrock"
            return f"https://{service}.{access.variables['AWS_REGION']}.amazonaws.com{path}"
        place = path.split("/")[4]
        host = f"{place}-aiplatform" if "-" in place else f"aiplatform.{place}.rep"
        return f"https://{'aiplatform' if place == 'global' else host}.googleapis.com/v1{path}"


def is_refusal(head: bytes) -> bool:
    """Returns whether a response refuses the credential. AWS says 403 for one that has expired."""
    status = status_of(head)
    return status == 401 or (status == 403 and bool(re.search(rb"Expired|Unrecognized", head)))

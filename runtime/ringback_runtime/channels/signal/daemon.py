"""Talks to the signal-cli daemon's two endpoints: JSON-RPC calls, and the stream of events."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from ringback_runtime.channels import http
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.signal import failures
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.files import LARGEST_FILE

if TYPE_CHECKING:
    import requests

_CALL_SECONDS = 30  # It answers only after several requests of its own to Signal.
_LARGEST_ANSWER = LARGEST_FILE * 4 // 3 + 1024  # A file, in base64.


class Daemon:
    """Makes requests to the signal-cli daemon for one bot's account."""

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._url = bot.settings.signal_api_url

    def call(self, method: str, /, *, seconds: float = _CALL_SECONDS, **parameters: Any) -> Any:
        """Calls a JSON-RPC method, and returns its result or raises `ServiceFailure`."""
        # A daemon with several accounts needs to be told which. One with just one ignores it.
        parameters["account"] = self._bot.credential
        call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
        with self._request("POST", "rpc", seconds, json=call) as reply:
            answer = self._read(reply)
        if isinstance(answer.get("error"), dict):
            raise failures.of_error(self._bot, answer["error"])
        if "result" not in answer:
            raise failures.not_understood(self._bot, reply.status_code)
        return answer["result"]

    @contextmanager
    def events(self, longest_silence: float) -> Iterator[Iterator[bytes | None]]:
        """Opens the event stream, which yields each event's JSON, or None for a keep-alive.

        The stream ends only by raising.
        """
        # Some versions decode the query twice, which turns the + into a space. Without the query
        # the daemon would hand over, and so use up, the messages of all its other accounts.
        quoted = quote(self._bot.credential)
        for account in (quoted, quote(quoted)):
            with self._request("GET", f"events?account={account}", longest_silence) as reply:
                if reply.status_code == 400:
                    continue
                if not reply.headers.get("Content-Type", "").startswith("text/event-stream"):
                    raise failures.not_understood(self._bot, reply.status_code)
                yield self._events_in(reply)
                return
        raise failures.wrong_account(self._bot)

    def _events_in(self, reply: "requests.Response") -> Iterator[bytes | None]:
        """Yields each event's JSON from an open stream, or None for a keep-alive."""
        with self._reaching("signal-cli's stream of messages broke off or fell silent"):
            for line in reply.iter_lines(chunk_size=None):
                if line.startswith(b"data:"):  # An event is never spread over several lines.
                    yield line.removeprefix(b"data:")
                elif line.startswith(b":"):
                    yield None
        raise ServiceFailure("signal-cli closed its stream of messages", "unknown")

    def _request(
        self, method: str, path: str, seconds: float, **options: Any
    ) -> "requests.Response":
        """Makes a streaming HTTP request to the daemon, bypassing any proxy."""
        # A proxy would see every message in the clear, and could forge them.
        options["proxies"] = {"no_proxy": urlsplit(self._url).hostname}
        with self._reaching("signal-cli did not answer"):
            url = f"{self._url}/api/v1/{path}"
            return http.request(method, url, seconds=seconds, stream=True, **options)

    def _read(self, reply: "requests.Response") -> dict[str, Any]:
        """Reads a reply of bounded size as a JSON object, or returns {} if it is anything else."""
        body = bytearray()
        with self._reaching("signal-cli did not finish its answer"):
            for chunk in reply.iter_content(1 << 16):
                body += chunk
                if len(body) > _LARGEST_ANSWER:
                    break
        if len(body) > _LARGEST_ANSWER:
            raise http.too_large()
        try:
            answer = json.loads(body)
        except (ValueError, RecursionError):
            return {}
        return answer if reply.status_code == 200 and isinstance(answer, dict) else {}

    @contextmanager
    def _reaching(self, problem: str) -> Iterator[None]:
        """Turns network errors in its block into failures that blame the daemon.

        The daemon is on loopback, so the network is never what is wrong.
        """
        try:
            with http.reaching(self._url):
                yield
        except ServiceFailure as failure:
            if failure.outcome == "not_sent":
                raise failures.not_running(self._bot) from None
            raise ServiceFailure(f"{problem}; see its log", "unknown") from None

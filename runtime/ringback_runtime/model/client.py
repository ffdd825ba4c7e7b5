"""Connects to the voice model through Anthropic's API.

`anthropic` takes over a second to import, so it is imported at first use.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings

if TYPE_CHECKING:
    from anthropic import Anthropic
    from anthropic.types import Message

_CONNECT_SECONDS = 3
_READ_SECONDS = 25
_KEPT_OPEN_SECONDS = 60  # The library's five are over before a reply has been heard and answered.
_MOST_CONNECTIONS = 100


class ModelUnavailable(RingbackError):
    """Raised when the model has no API key, refuses a request or does not answer."""


@cache
def prompt(name: str) -> str:
    """Returns the text of `prompts/NAME.md`."""
    return (files(__package__) / "prompts" / f"{name}.md").read_text("utf-8")


@contextmanager
def model_client(settings: Settings) -> Iterator["Anthropic"]:
    """Yields the Anthropic client. An API failure in the block raises `ModelUnavailable`."""
    if not settings.anthropic_api_key:
        raise ModelUnavailable("anthropic_api_key is not set; run: ringback setup")
    import anthropic
    import httpx2

    try:
        yield _client(settings.anthropic_api_key.get_secret_value(), settings.anthropic_api_url)
    except anthropic.AuthenticationError:
        raise ModelUnavailable("Anthropic refused the API key") from None
    except anthropic.APIStatusError as error:
        raise ModelUnavailable(f"Anthropic answered {error.status_code}: {error.message}") from None
    except (anthropic.APIError, httpx2.HTTPError):
        raise ModelUnavailable(f"no answer from {settings.anthropic_api_url}") from None


def stream_reply(settings: Settings, request: dict[str, Any]) -> "Generator[str | Message]":
    """Sends a request, and yields the reply's text piece by piece, and then the whole message.

    It yields "" for each event that holds no text, so that its reader can stop a model that is
    still thinking.
    """
    with model_client(settings) as client, client.messages.stream(**request) as stream:
        for event in stream:
            yield event.text if event.type == "text" else ""
        message = stream.get_final_message()
    yield message


def model_options(settings: Settings) -> dict[str, Any]:
    """Returns the model's name and effort for a request. Effort is low, as a caller is waiting."""
    return {"model": settings.voice_model, "output_config": {"effort": "low"}}


def check_model(settings: Settings) -> None:
    """Checks that the API key and the model's name work, by asking for one token."""
    with (
        model_client(settings) as client,
        client.messages.stream(
            **model_options(settings), max_tokens=1, messages=[{"role": "user", "content": "Hi"}]
        ) as stream,
    ):
        stream.until_done()


@lru_cache(maxsize=2)
def _client(key: str, url: str) -> "Anthropic":
    """Returns a cached Anthropic client, so that a turn reuses the last turn's connection."""
    import anthropic
    import httpx2

    limits = httpx2.Limits(max_connections=_MOST_CONNECTIONS, keepalive_expiry=_KEPT_OPEN_SECONDS)
    http = anthropic.DefaultHttpxClient(limits=limits)
    timeout = anthropic.Timeout(_READ_SECONDS, connect=_CONNECT_SECONDS)
    return anthropic.Anthropic(
        api_key=key, base_url=url, timeout=timeout, max_retries=1, http_client=http
    )

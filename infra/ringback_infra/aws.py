"""Calls AWS, and turns each failure into a one-line error that names what is missing."""

import threading
from collections.abc import Callable
from typing import Any

from botocore import exceptions, xform_name
from botocore.config import Config

from ringback_runtime.store.interface import Unavailable

Json = dict[str, Any]

_DENIED = ("AccessDenied", "AccessDeniedException", "ForbiddenException")
_BAD_CREDENTIALS = (
    *("ExpiredToken", "ExpiredTokenException", "InvalidAccessKeyId", "InvalidClientTokenId"),
    *("InvalidSignatureException", "SignatureDoesNotMatch", "UnrecognizedClientException"),
)
_READ_SECONDS = {"dynamodb": 5, "sqs": 25}  # A long poll takes 20.


class AwsFailure(Unavailable):
    """A call to AWS failed. `code` is AWS's error code, or "" if it gave none."""

    def __init__(self, message: str, response: Json) -> None:
        super().__init__(message)
        self.response = response
        self.code: str = response.get("Error", {}).get("Code", "")


class Aws:
    """Calls any AWS service, with cached clients, short timeouts and a set number of attempts."""

    def __init__(self, create_client: Callable[..., Any], *, attempts: int) -> None:
        self._create_client = create_client
        self._attempts = attempts
        self._clients: dict[tuple[str, str | None], Any] = {}
        self._creating = threading.Lock()  # Clients can be shared, but a session cannot.

    def call(
        self, service: str, operation: str, endpoint: str | None = None, /, **parameters: Any
    ) -> Json:
        """Calls an AWS operation and returns its response, or raises `AwsFailure`."""
        try:
            client = self.client(service, endpoint)
            answer: Json = getattr(client, xform_name(operation))(**parameters)
            if "Body" in answer:  # Read here, since reading can fail too.
                answer["Body"] = answer["Body"].read()
        except exceptions.ClientError as error:
            raise AwsFailure(
                _refusal(f"{service}:{operation}", error.response), error.response
            ) from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            advice = "run: aws configure, or set aws_profile"
            raise AwsFailure(f"no AWS credentials were found; {advice}", {}) from None
        except exceptions.BotoCoreError as error:
            raise AwsFailure(f"{service}:{operation} failed: {error}", {}) from None
        return answer

    def client(self, service: str, endpoint: str | None = None) -> Any:
        """Returns the botocore client for a service and endpoint, creating it on first use."""
        with self._creating:
            if (service, endpoint) not in self._clients:
                config = Config(
                    retries={"mode": "standard", "total_max_attempts": self._attempts},
                    connect_timeout=3,
                    read_timeout=_READ_SECONDS.get(service, 20),
                )
                made = self._create_client(service, endpoint_url=endpoint, config=config)
                self._clients[service, endpoint] = made
            return self._clients[service, endpoint]


def _refusal(action: str, response: Json) -> str:
    """Words an AWS error response as one line for the owner."""
    code, reason = (response.get("Error", {}).get(name) for name in ("Code", "Message"))
    if code in _DENIED:
        return f"these AWS credentials lack a permission for {action}: {reason}"
    if code in _BAD_CREDENTIALS:
        return f"AWS refused the credentials ({reason}); sign in again, or set aws_profile"
    return f"AWS answered {code} to {action}: {reason}"

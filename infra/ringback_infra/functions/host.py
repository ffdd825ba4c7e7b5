"""Gives the Lambda functions their handlers' context, and the means to write to a call's socket."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from functools import cache
from threading import Semaphore

import botocore.session

from ringback_handlers import routes
from ringback_handlers.events import Frame, TurnDue
from ringback_infra.aws import Aws, AwsFailure
from ringback_infra.deployment import Deployment
from ringback_infra.functions.alarms import wake_at
from ringback_infra.names import Names
from ringback_infra.queues import TURNS
from ringback_infra.settings_sync import note_enrolment, published_in
from ringback_runtime.context import Context
from ringback_runtime.settings.pin import Pin
from ringback_runtime.settings.schema import Settings
from ringback_runtime.settings.values import CANONICAL
from ringback_runtime.store.records import Topic
from ringback_runtime.text.logs import start_logging

log = logging.getLogger(__name__)

_ATTEMPTS = 4
_FRESH_SECONDS = 300  # SSM may still give the old value just after a change.
_NO_DATA = {"data_dir": "/nonexistent"}


class LambdaHost:
    """The host that handlers run on in Lambda, backed by SQS and API Gateway's WebSockets."""

    keeps_order = False
    lobby = Semaphore(0)  # A new account may run only 10 functions at once.

    def __init__(self, environment: Mapping[str, str]) -> None:
        wanted = ("RINGBACK_DEPLOYMENT", "AWS_REGION", "RINGBACK_ACCOUNT")
        names = Names(*(environment[name] for name in wanted))
        session = botocore.session.get_session()
        session.set_config_variable("region", names.region)
        self.deployment = Deployment(Aws(session.create_client, attempts=_ATTEMPTS), names)
        self._context = self.deployment.context(Settings.model_validate(_NO_DATA), Pin(None))
        self._revision: str | None = None
        self._loaded_at = 0.0
        start_logging(lambda: self._context.redact, "info")

    def context(self) -> Context:
        """Returns the handlers' context, reloading the settings and PIN if they may have changed.

        Call it once for each event.
        """
        published, known = published_in(self._context.read()), self._context
        revision = published.revision if published else None
        may_be_enrolled = known.settings.wants_phone and known.pin.source is None
        is_stale = time.time() - self._loaded_at > _FRESH_SECONDS
        if revision != self._revision or may_be_enrolled or is_stale:
            values, pin = self.deployment.vault.read()
            values |= _NO_DATA | {"deployment": self.deployment.names.deployment}
            settings = Settings.model_validate(values, context=CANONICAL)
            self._context = self.deployment.context(settings, pin)
            self._revision, self._loaded_at = revision, time.time()
            start_logging(lambda: self._context.redact, settings.log_level)
            if pin.source and published and not published.has_pin:
                self._context.transact(note_enrolment)
        return self._context

    def watch(self) -> AbstractContextManager[Callable[[float], object]]:
        return nullcontext(self._context.clock.sleep)

    def can_hear(self) -> bool:
        """Returns False, because Lambda has no speech models."""
        return False

    def defer(self, turn: TurnDue) -> None:
        """Queues a voice model's turn for the turns function to run."""
        self.deployment.queues.send(TURNS, {"turn": asdict(turn)})

    def send(self, connection: str, text: str) -> None:
        """Sends a text frame on a call's WebSocket."""
        self._manage("PostToConnection", connection, Data=text.encode())

    def close(self, connection: str) -> None:
        """Closes a call's WebSocket."""
        self._manage("DeleteConnection", connection)

    def is_open(self, connection: str) -> bool:
        """Asks API Gateway whether a WebSocket is still connected."""
        return self._manage("GetConnection", connection)

    def take_frame(self, frame: Frame, context: Context) -> None:
        """Passes a socket frame to its handler, and schedules the tick that it asks for."""
        tick_at = routes.handle_frame(frame, context, self)
        wake_at(context, self.deployment.queues, Topic.CALLS, tick_at)

    def _manage(self, operation: str, connection: str, **parameters: bytes) -> bool:
        """Calls an API Gateway operation on a WebSocket, and returns False if the socket has gone.

        In that case it also runs the close handler, since API Gateway does not always report a
        close.
        """
        service, endpoint = "apigatewaymanagementapi", self._context.settings.relay_url
        try:
            self.deployment.aws.call(
                service, operation, endpoint, ConnectionId=connection, **parameters
            )
        except AwsFailure as failure:
            if failure.code != "GoneException":
                raise
            routes.handle_close(connection, self._context)
            return False
        return True


@cache
def this_host() -> LambdaHost:
    """Returns this process's `LambdaHost`, which is kept between invocations."""
    return LambdaHost(os.environ)

"""What the functions share: the context that handlers get, and the way back to a socket."""

import logging
import os
import time
from collections.abc import Mapping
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
        """Call once for each event."""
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

    def can_hear(self) -> bool:
        return False

    def defer(self, turn: TurnDue) -> None:
        self.deployment.queues.send(TURNS, {"turn": asdict(turn)})

    def send(self, connection: str, text: str) -> None:
        self._manage("PostToConnection", connection, Data=text.encode())

    def close(self, connection: str) -> None:
        self._manage("DeleteConnection", connection)

    def is_open(self, connection: str) -> bool:
        return self._manage("GetConnection", connection)

    def take_frame(self, frame: Frame, context: Context) -> None:
        tick_at = routes.handle_frame(frame, context, self)
        wake_at(context, self.deployment.queues, Topic.CALLS, tick_at)

    def _manage(self, operation: str, connection: str, **parameters: bytes) -> bool:
        """False if the socket has gone. API Gateway does not always say so when it does."""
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
    return LambdaHost(os.environ)

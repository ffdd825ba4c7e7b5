"""Handles a batch of SQS messages. One that keeps failing ends in the dead-letter queue."""

import json
import logging
from collections.abc import Callable

from ringback_infra.aws import Json

log = logging.getLogger(__name__)


def consume(event: Json, take: Callable[[Json], None]) -> Json:
    """Passes each message in an SQS event to `take`, and returns those that SQS should retry."""
    failures = []
    for record in event["Records"]:
        try:
            take(json.loads(record["body"]))
        except Exception:  # Lambda's own report would not pass the redactor.
            log.exception("a queued message failed, and will come again")
            failures.append({"itemIdentifier": record["messageId"]})
    return {"batchItemFailures": failures}

"""Wakes the courier and the workers, over SQS.

A message only says to look at the store, so one that is repeated or overtaken does no harm, and one
that is lost costs only the time until the next sweep.
"""

import json
import logging
from collections.abc import Collection
from dataclasses import dataclass

from ringback_infra.aws import Aws, AwsFailure, Json
from ringback_infra.names import Names
from ringback_runtime.context import Context
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.machines import online

log = logging.getLogger(__name__)

COURIER, TURNS, DEAD_LETTERS = "courier", "turns", "dead-letters"

_FOR_MACHINES = {Topic.WORKER, Topic.BOTS, Topic.HOUSEKEEPING}
_FOR_LOOPBACK_BOTS = {Topic.POSTS, Topic.FILES}
_FOR_BOTH = {Topic.VOICE}
_NOT_FOR_COURIER = {*_FOR_MACHINES, Topic.NEWS}  # No function waits for news.
_POLL_SECONDS = 20
_NO_QUEUE = ("QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue")


@dataclass(frozen=True)
class Queues:
    """A deployment's SQS queues: the courier's, the model turns', and one for each machine."""

    aws: Aws
    names: Names

    def wake(self, context: Context, topics: Collection[Topic]) -> None:
        """Sends wake-ups for `topics` to the courier and the online machines, as each needs.

        A failure is only logged, because the commit that caused the wake-up has already been made.
        """
        has_loopback_bot = any(bot.is_on_loopback for bot in context.settings.bots.values())
        for_machines = _FOR_MACHINES | _FOR_LOOPBACK_BOTS if has_loopback_bot else _FOR_MACHINES
        relayed = (for_machines | _FOR_BOTH).intersection(topics)
        if jobs := [{"topic": topic} for topic in topics if topic not in _NOT_FOR_COURIER]:
            self._send_if_possible(COURIER, *jobs)
        try:
            machines = online(context.read()) if relayed else {}
        except Unavailable as error:
            log.warning("the machines were not woken: %s", error)
            return
        for name in machines:
            self._send_if_possible(machine_queue(name), {"topics": sorted(relayed)})

    def send(self, role: str, *messages: Json, delay: int = 0) -> None:
        """Sends messages to the queue for `role`, to be delivered after `delay` seconds."""
        entries = [
            {"Id": str(number), "MessageBody": json.dumps(message), "DelaySeconds": delay}
            for number, message in enumerate(messages)
        ]
        answer = self.aws.call("sqs", "SendMessageBatch", QueueUrl=self.url(role), Entries=entries)
        if failed := answer.get("Failed"):
            raise AwsFailure(f"SQS did not take a message: {failed[0]['Code']}", {})

    def open_for(self, machine: str) -> None:
        """Creates a machine's wake-up queue, if it does not exist."""
        attributes = {"MessageRetentionPeriod": "60", "SqsManagedSseEnabled": "true"}
        name = self.names.queue(machine_queue(machine))
        self.aws.call("sqs", "CreateQueue", QueueName=name, Attributes=attributes)

    def wait_as(self, machine: str) -> set[Topic]:
        """Long-polls a machine's queue, and returns the topics that it was woken for, if any."""
        url = self.url(machine_queue(machine))
        polling = {"WaitTimeSeconds": _POLL_SECONDS, "MaxNumberOfMessages": 10}
        try:
            answer = self.aws.call("sqs", "ReceiveMessage", QueueUrl=url, **polling)
        except AwsFailure as failure:
            if failure.code not in _NO_QUEUE:
                raise
            self.open_for(machine)  # A teardown deleted it.
            return set(_FOR_MACHINES)
        if not (messages := answer.get("Messages")):
            return set()
        done = [{"Id": str(n), "ReceiptHandle": m["ReceiptHandle"]} for n, m in enumerate(messages)]
        self.aws.call("sqs", "DeleteMessageBatch", QueueUrl=url, Entries=done)
        return {topic for topic in Topic if any(f'"{topic}"' in m["Body"] for m in messages)}

    def dead_letters(self) -> int:
        """Returns roughly how many messages are in the dead-letter queue."""
        count = "ApproximateNumberOfMessages"
        asking = {"QueueUrl": self.url(DEAD_LETTERS), "AttributeNames": [count]}
        return int(self.aws.call("sqs", "GetQueueAttributes", **asking)["Attributes"][count])

    def url(self, role: str) -> str:
        """Returns the URL of the queue for `role`, without asking AWS."""
        endpoint = self.aws.client("sqs").meta.endpoint_url
        return f"{endpoint}/{self.names.account}/{self.names.queue(role)}"

    def _send_if_possible(self, role: str, *messages: Json) -> None:
        """Sends messages to a queue, and only logs a warning if that fails."""
        try:
            self.send(role, *messages)
        except Unavailable as error:
            log.warning("a wake-up was lost, so its work waits for a sweep: %s", error)


def machine_queue(machine: str) -> str:
    """Returns the role of a machine's wake-up queue, which is the end of the queue's name."""
    return f"machine-{machine}"

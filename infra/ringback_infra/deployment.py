"""Gathers the clients through which a Lambda function or a machine uses one deployment."""

import time
from dataclasses import replace
from functools import partial

from ringback_infra.aws import Aws
from ringback_infra.bucket import BucketFolder
from ringback_infra.dynamodb import DynamoStore
from ringback_infra.names import Names
from ringback_infra.queues import Queues
from ringback_infra.vault import Vault
from ringback_runtime.context import Clock, Context
from ringback_runtime.settings.pin import Pin
from ringback_runtime.settings.schema import Settings
from ringback_runtime.text.redactor import Redactor


class Deployment:
    """The clients for one AWS deployment's store, files, vault and queues."""

    def __init__(self, aws: Aws, names: Names) -> None:
        self.aws = aws
        self.names = names
        self.store = DynamoStore(aws, names.table, BucketFolder(aws, names, "bodies/"))
        self.files = BucketFolder(aws, names, "files/")
        self.vault = Vault(aws, names)
        self.queues = Queues(aws, names)

    def context(self, settings: Settings, pin: Pin, clock: Clock = time) -> Context:
        """Returns a `Context` that uses this deployment's store, and sends wake-ups over SQS."""
        silent = Context(
            settings=settings,
            pin=pin,
            vault=self.vault,
            store=self.store,
            files=self.files,
            clock=clock,
            redact=Redactor(settings.secrets),
            wake=lambda _topics: None,
        )
        return replace(silent, wake=partial(self.queues.wake, silent))

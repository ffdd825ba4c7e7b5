"""An AWS account on loopback: moto, one request at a time, behind the template's own policies."""

import copy
import json
import re
import threading
import time
from functools import cache

import boto3
import botocore.session
from moto.core import responses
from moto.dynamodb.models.table import Table
from moto.moto_api._internal.models import moto_api_backend
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.sqs.models import sqs_backends
from werkzeug.test import Client

from ringback_local.demo.fakes.loopback import LoopbackServer
from tests.support.aws.cloudformation import CloudFormation
from tests.support.aws.permissions import ACCOUNT, REGION, grants, needed_for

OWNER = "Owner"
MOTO = Client(DomainDispatcherApplication(create_backend_app), use_cookies=False)
ONE_AT_A_TIME = threading.Lock()  # moto's transactions are not atomic.


def _copy_sharing_items(table, _memo):
    """moto copies the table for each transaction, and only an update changes an item in place."""
    twin = copy.copy(table)
    twin.items = copy.copy(table.items)
    twin.items.update({kind: dict(items) for kind, items in table.items.items()})
    return twin


Table.__deepcopy__ = _copy_sharing_items
responses.method_names_from_class = cache(responses.method_names_from_class)  # Run per request.
botocore.session.create_loader = cache(botocore.session.create_loader)  # It keeps what it read.


@cache
def _owners_session():
    """Shared between tests, since each new one reads every service's description again."""
    return boto3.Session(OWNER, "dummy", region_name=REGION)


class Account(LoopbackServer):
    """An access key is `OWNER`, who may do anything, or names a role or policy of the template."""

    def __init__(self):
        super().__init__()
        with ONE_AT_A_TIME:
            moto_api_backend.reset()
        self.cloudformation = CloudFormation(self)
        self.gateway = None
        self.used = set()
        self.denied = []
        self.is_throttled = lambda who, action: False
        self.cancellations = []
        """Why DynamoDB cancels each of the next transactions."""
        self._committed = set()
        self.is_closed = False
        self.client = cache(self._client)

    def __exit__(self, *details):
        self.is_closed = True
        super().__exit__(*details)

    @property
    def template(self):
        return self.cloudformation.template

    def environment_for(self, who):
        return {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ACCESS_KEY_ID": who,
            "AWS_SECRET_ACCESS_KEY": "dummy",
        }

    def take_message(self, queue):
        """As Lambda's trigger does."""
        with ONE_AT_A_TIME:
            if (found := self._sqs.queues.get(queue)) and found.messages:
                return next(
                    iter(self._sqs.receive_message(queue, 1, 0, found.visibility_timeout)), None
                )
        return None

    def delete_message(self, queue, message):
        with ONE_AT_A_TIME:
            if queue in self._sqs.queues:
                self._sqs.delete_message(queue, message.receipt_handle)

    def answer(self, exchange):
        if len(exchange.body) < int(exchange.headers.get("Content-Length", 0)):
            raise ConnectionResetError  # Its process was killed.
        who, service = re.search(
            r"Credential=(\w+)/\d+/[\w-]+/([\w-]+)/", exchange.headers["Authorization"]
        ).groups()
        for action, resource, keys in needed_for(service, exchange):
            if who != OWNER and not grants(
                self.template.statements_of(who), action, resource, keys
            ):
                self.denied.append((who, action, resource))
                why = f"User: {who} is not authorized to perform: {action} on resource: {resource}"
                return refuse(exchange, service, 403, "AccessDenied", why)
            self.used.add((who, action))
            if self.is_throttled(who, action):
                return refuse(exchange, service, 400, "ThrottlingException", "Rate exceeded")
        if self.cancellations and "TransactWrite" in exchange.headers.get("X-Amz-Target", ""):
            reasons = [{"Code": "None"}, {"Code": self.cancellations.pop(0)}]
            error = {"__type": "TransactionCanceledException", "CancellationReasons": reasons}
            return exchange.reply(400, error)
        if service == "cloudformation":
            return self.cloudformation.answer(exchange)
        if service == "execute-api":
            return self.gateway.manage(exchange)
        if exchange.headers.get("X-Amz-Target", "").endswith(".ReceiveMessage"):
            self._wait_outside_the_lock(exchange)
        return self._pass_to_moto(exchange)

    def _wait_outside_the_lock(self, exchange):
        given = json.loads(exchange.body)
        name, until = (
            given["QueueUrl"].rpartition("/")[2],
            time.time() + given.pop("WaitTimeSeconds", 0),
        )
        while not self.is_closed and time.time() < until:
            with ONE_AT_A_TIME:
                if name not in self._sqs.queues or self._sqs.queues[name].messages:
                    break
            time.sleep(0.02)
        exchange.body = json.dumps(given).encode()

    def _pass_to_moto(self, exchange):
        headers = [each for each in exchange.headers.items() if each[0].lower() != "content-length"]
        is_commit = "TransactWrite" in exchange.headers.get("X-Amz-Target", "")
        token = json.loads(exchange.body)["ClientRequestToken"] if is_commit else None
        with ONE_AT_A_TIME:
            if token in self._committed:  # As DynamoDB answers a retry. moto would refuse it.
                exchange.reply(200, {})
                return
            if self.is_closed:  # moto is the next test's by now.
                exchange.close_connection = True
                return
            reply = MOTO.open(
                exchange.path,
                base_url=self.url,
                method=exchange.command,
                headers=headers,
                data=exchange.body,
            )
            if is_commit and reply.status_code == 200:
                self._committed.add(token)
        kept = {
            k: v for k, v in reply.headers if k.lower() not in ("content-length", "date", "server")
        }
        exchange.reply(reply.status_code, reply.data, kept)

    def _client(self, service):
        return _owners_session().client(service, endpoint_url=self.url)

    @property
    def _sqs(self):
        return sqs_backends[ACCOUNT][REGION]


def refuse(exchange, service, status, code, message):
    if service in ("s3", "cloudformation"):
        error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
        exchange.reply(status, (error if service == "s3" else f"<R>{error}</R>").encode())
    else:
        exchange.reply(status, {"__type": code, "message": message}, {"x-amzn-errortype": code})

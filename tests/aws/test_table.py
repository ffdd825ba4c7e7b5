"""What only the DynamoDB store has to get right."""

from itertools import count

import pytest

from ringback_runtime.access.enrolment import count_enrolment_call
from ringback_runtime.settings.pin import Pin
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.interface import Conflict, Unavailable, Write

LARGE = "x" * 100_000


def put(body, expected=None):
    return Write("put", "note", "a", expected, body)


def test_a_large_record_goes_to_the_bucket_and_leaves_nothing_behind(deployment):
    store = deployment.store
    store.commit([put(LARGE)])
    with pytest.raises(Conflict):
        store.commit([put(LARGE + "lost")])
    store.commit([put(LARGE + "new", store.get("note", "a").version)])
    assert [store.bodies.get(key) for key in store.bodies.stored()] == [f"{LARGE}new".encode()]
    store.commit([Write("delete", "note", "a", store.get("note", "a").version)])
    assert store.bodies.stored() == []


def test_a_large_record_that_is_replaced_while_being_read_is_read_again(deployment, account):
    store = deployment.store
    store.commit([put(LARGE)])
    replacements = [put("small", store.get("note", "a").version)]

    def replace_first(_who, action):
        if action == "s3:GetObject" and replacements:
            store.commit([replacements.pop()])

    account.is_throttled = replace_first
    assert store.get("note", "a").body == "small"


def test_throttling_is_waited_out_and_then_named(deployment, account):
    requests = count()
    account.is_throttled = lambda *_: next(requests) % 2 == 0
    deployment.store.commit([put("first")])
    version = deployment.store.get("note", "a").version
    account.is_throttled = lambda *_: True
    with pytest.raises(Unavailable, match="ThrottlingException to dynamodb:TransactWriteItems"):
        deployment.store.commit([put("second", version)])
    account.is_throttled = lambda *_: False
    assert deployment.store.get("note", "a").body == "first"


def test_a_cancelled_transaction_is_tried_again_unless_it_is_invalid(deployment, account):
    context = deployment.context(Settings(), Pin(None))
    account.cancellations = [
        "ThrottlingError",
        "TransactionConflict",
        "ProvisionedThroughputExceeded",
    ]
    context.transact(count_enrolment_call)
    assert account.cancellations == []
    assert deployment.store.get("enrolment", "window")
    account.cancellations = ["ValidationError"]
    with pytest.raises(Unavailable, match="TransactionCanceledException"):
        context.transact(count_enrolment_call)

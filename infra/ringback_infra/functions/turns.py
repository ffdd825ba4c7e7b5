"""The Lambda function that runs the voice model's turns, which no gateway would wait for."""

from contextlib import suppress
from functools import partial

import anthropic  # noqa: F401 - Slow to import, and Lambda gives a starting function more CPU.

from ringback_handlers import routes
from ringback_handlers.events import Frame, NotAdmitted, TurnDue
from ringback_infra.aws import Json
from ringback_infra.functions.host import this_host
from ringback_infra.functions.sqs_batch import consume
from ringback_runtime.calls.call import Call
from ringback_runtime.calls.lines import open_sockets
from ringback_runtime.store.transaction import Transaction

routes.import_handlers()


def handle(event: Json, _invocation: object) -> Json:
    """Lambda's entry point: runs the model turn in each queued message."""
    return consume(event, _take)


def _take(message: Json) -> None:
    """Runs the model turn that a message names, and then sends a tick to its call's handler."""
    host = this_host()
    context = host.context()
    if "turn" not in message:  # Sent only to have this function started.
        return
    turn = TurnDue(**message["turn"])
    if not context.transact(partial(_begin, turn=turn)):
        return
    routes.handle_turn(turn, context, host)
    if turn.connection and turn.connection in open_sockets(context.read()):
        with suppress(NotAdmitted):
            host.take_frame(Frame(turn.connection, None), context)


def _begin(tx: Transaction, turn: TurnDue) -> bool:
    """Claims a model turn, and returns whether it should be run.

    It is True once at most, however often SQS delivers the turn, and never after the turn was given
    up.
    """
    call = tx.require(Call, turn.call)
    if call.turn_begun >= turn.number or (call.thinking_until or 0) <= tx.now:
        return False
    call.turn_begun = turn.number
    tx.put(call)
    return True

"""Lists the background loops, which do the work that no request waits for, by waking topic."""

from collections.abc import Callable, Container

from ringback_handlers.spent_records import prune
from ringback_handlers.timers import fire_due
from ringback_runtime.channels.voice import Speech
from ringback_runtime.chat.batches.dispatch import dispatch_due_batches
from ringback_runtime.chat.batches.downloads import fetch_due
from ringback_runtime.chat.dedupe import forget_old_events
from ringback_runtime.chat.readings.model_turn import read_due
from ringback_runtime.chat.voice_notes.transcribe import hear_due
from ringback_runtime.context import Context
from ringback_runtime.delivery.outbound_calls import send_due
from ringback_runtime.delivery.pushes import erase_ended_subscriptions
from ringback_runtime.delivery.spoken_replies import speak_next
from ringback_runtime.memory.updater import learn_due
from ringback_runtime.page.courier import show_posts
from ringback_runtime.page.pusher import send_pushes
from ringback_runtime.page.uploads import forget_uploads
from ringback_runtime.retention import forget_expired
from ringback_runtime.store.records import Topic

BackgroundLoop = Callable[[Context], float | None]
"""A loop that does all of its work that is due, and returns when more will be due."""


def run_voice_loop(
    context: Context, speech: Speech, bots: Container[str] | None = None
) -> float | None:
    """Transcribes voice notes and sends spoken replies, and returns when more will be due.

    This is the loop for `Topic.VOICE`, once a host has bound its `speech`.
    """
    while True:
        due = (hear_due(context, speech, bots), speak_next(context, speech, bots))
        next_at = min(filter(None, due), default=None)
        if next_at is None or next_at > context.clock.time():
            return next_at


def forget_what_is_old(context: Context) -> None:
    """Deletes the records that are past their retention period, or have served their purpose."""
    forget_uploads(context)
    forget_expired(context)
    forget_old_events(context)
    context.transact(erase_ended_subscriptions)
    prune(context)


def _update_memory(context: Context) -> float | None:
    """Makes the memory updates that are due, deletes old records, and returns when to run next."""
    next_at = learn_due(context)
    forget_what_is_old(context)
    return next_at


LOOPS: dict[Topic, BackgroundLoop] = {
    Topic.TIMERS: fire_due,
    Topic.OUTBOX: send_due,
    Topic.POSTS: show_posts,
    Topic.PUSHES: send_pushes,
    Topic.FILES: fetch_due,
    Topic.BATCHES: dispatch_due_batches,
    Topic.READINGS: read_due,
    Topic.MEMORY: _update_memory,
}

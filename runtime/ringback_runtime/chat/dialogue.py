"""Holds what handling a chat message needs: the sender, the chat and its current task."""

from typing import Any

from pydantic import BaseModel

from ringback_runtime.access.origin import Origin
from ringback_runtime.access.senders import access_of
from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import PinRequired, Result
from ringback_runtime.channels.chat import Reaction
from ringback_runtime.delivery.posts import Link, Piece, link_key, post
from ringback_runtime.errors import RingbackError
from ringback_runtime.retention import may_have_lost_link
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.handovers import successor_of
from ringback_runtime.tasks.task import Task

_TAKEOVER_SECONDS = 10
_MOST_LEFT_RUNNING = 20


class Burst(BaseModel):
    """When a sender wrote their latest message for an agent, and until when more continues it."""

    written_at: float
    quiet_at: float


class Expected(BaseModel):
    """A request to which a chat's next message is taken as a reply, and until when."""

    code: str
    message: str | None = None
    until: float
    offer: str = ""
    """What the button under "Is it ...?" says, if only a yes or no to that is expected."""


class Focus(Record):
    """The current task, project, agent and model of one chat, topic or thread."""

    kind = "focus"

    task: int | None = None
    mentioned: int | None = None
    """Another task that has just been asked about, which "it" may therefore mean."""
    left_running: list[int] = []
    """Other tasks of this chat that were unfinished when it last wrote to one or turned to one."""
    project: str | None = None
    agent: str | None = None
    model: str | None = None
    next_model: str | None = None
    next_plans: bool = False
    """With `next_model`, what `plan` and `model` have asked of the next new task alone."""
    expected: Expected | None = None
    batches: dict[str, str] = {}
    """For each sender, the key of the batch that their next message joins."""
    pending: list[str] = []
    """The keys of all the batches that have yet to be handed over, oldest first."""
    takes_over_until: float = 0
    """Until when messages wait for a desk session to become the chat's task."""
    bursts: dict[str, Burst] = {}
    """The burst of each sender who has only just written."""


class Dialogue:
    """Replies to, and acts for, one admitted sender in one chat, within one transaction."""

    def __init__(self, tx: Transaction, caller: Caller, origin: Origin) -> None:
        self.tx = tx
        self.caller = caller
        self.origin = origin
        self.place = origin.place
        self.focus = tx.get(Focus, self.place.key) or Focus(key=self.place.key)
        self.reaction: Reaction = "eyes"
        """How the message is marked as received."""

    @property
    def defaults(self) -> Focus:
        """The project, agent and model for a new task.

        A topic or thread inherits them from its chat, and a chat inherits its group's project.
        """
        chat = self.tx.get(Focus, self.place.whole_chat.key) or self.focus
        group = access_of(self.tx, self.place.bot).groups.get(self.place.chat)
        chooser = self.focus if self.focus.agent else chat
        project = self.focus.project or chat.project or (group.project if group else None)
        return Focus(key="", project=project, agent=chooser.agent, model=chooser.model)

    @property
    def numbers_its_buttons(self) -> bool:
        """Whether the chat shows buttons as a numbered menu, so that a number is a tap."""
        return self.tx.settings.chats[self.place.bot].provider == "signal"

    def link(self, message: str | None) -> Link | None:
        """Returns the record of which task or approval a message in this chat is about, if any.

        A message about a desk session is about the task that has taken it over, once one has.
        """
        if message is None:
            return None
        account = self.tx.settings.chats[self.place.bot].account
        link = self.tx.get(Link, link_key(account, self.place, message))
        if link is None or link.desk_session is None:
            return link
        if task := successor_of(self.tx, link.desk_session, said_at=link.made_at):
            return link.model_copy(update={"task": task, "desk_session": None})
        return link

    def desk_session(self, message: str | None) -> str | None:
        """Returns the id of the desk session that a reply to this message would take over."""
        return link.desk_session if (link := self.link(message)) else None

    def is_too_old(self, message: str | None) -> bool:
        """Returns whether a message with no link may have had one, which was deleted for its age.

        A reply to it could otherwise reach the wrong task. A thread has a current task of its own.
        """
        if message is None or message == self.place.thread:
            return False
        account = self.tx.settings.chats[self.place.bot].account
        return may_have_lost_link(self.tx, link_key(account, self.place, message))

    def say(self, *body: Piece | str, **fields: Any) -> None:
        """Queues a message to this chat. `fields` are those of a `Post`."""
        post(self.tx, self.place, *body, **fields)

    def perform(self, action: str, /, **arguments: object) -> Result:
        """Performs the named action with the sender's level of trust."""
        # Most messages only join a batch, so a cold start does not wait for every action.
        from ringback_runtime.actions.table import perform

        try:
            return perform(self.tx, self.caller, action, arguments)
        except PinRequired:
            raise RingbackError("that cannot be done from a group") from None

    def turn_to(self, task: int | None) -> None:
        """Makes a task the chat's current one. With None, the next message starts a new task.

        Messages that are already in a batch still go where they were going.
        """
        self.focus.batches, self.focus.takes_over_until = {}, 0
        self.make_current(task)

    def make_current(self, task: int | None) -> None:
        """Sets the chat's current task, and notes which others may yet send it a result."""
        focus = self.focus
        others = dict.fromkeys(each for each in (focus.task, *focus.left_running) if each != task)
        found = (self.tx.get(Task, str(each)) for each in others if each)
        focus.left_running = [each.id for each in found if each and each.is_unfinished]
        focus.task, focus.mentioned = task, None
        self.save()

    def note_running(self, task: int) -> None:
        """Notes that a task will send this chat a result, though the chat has not turned to it."""
        if task != self.focus.task and task not in self.focus.left_running:
            self.focus.left_running = [task, *self.focus.left_running][:_MOST_LEFT_RUNNING]
            self.save()

    def take_over(self, session: str, message: str) -> None:
        """Has a machine take a desk session over. What is sent meanwhile waits for that task."""
        self.perform("take_session", session=session, message=message)
        self.focus.takes_over_until = self.tx.now + _TAKEOVER_SECONDS
        self.save()

    def mention(self, task: int | None) -> None:
        """Notes which task the sender has just asked about, or with None that they moved on."""
        other = None if task == self.focus.task else task
        if other != self.focus.mentioned:
            self.focus.mentioned = other
            self.save()

    def save(self) -> None:
        """Stores the changes made to `focus`."""
        self.tx.put(self.focus)

"""Stores how far a bot has read on Discord's Gateway, so that a restart loses nothing."""

from ringback_local.listeners.runner import ListenerRunner
from ringback_runtime.channels.discord.objects import first_id_at
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

# Discord resets the token after 1,000 in a day. This allows 240, and no pause of over an hour.
_MOST_IDENTIFIES = 10
_WINDOW_SECONDS = 3600


class Session(Record):
    """A bot's stored session on Discord's Gateway. Its key is the bot's account."""

    kind = "discord_session"

    id: str | None = None
    resume_url: str = ""
    sequence: int | None = None
    """The sequence number of the last event whose effect is committed."""
    heard_up_to: int = 0
    """The id of the last direct message handled. Those with a later id have yet to be delivered."""
    groups_heard_up_to: int = 0
    """The same, for the messages in servers."""
    is_behind: bool = False
    """Whether the messages written between the last session and this one have yet to be fetched."""
    identified_at: list[float] = []


class SessionTracker:
    """Reads and updates the stored Gateway session for one listener."""

    def __init__(self, runner: ListenerRunner) -> None:
        self._runner = runner
        self.session = self._load(runner.context.read())

    def count_identify(self) -> None:
        """Records a login to the Gateway, or raises if there have been too many in the last hour.

        Call it before logging in, so that a login which ends in a crash is counted too.
        """

        def count(tx: Transaction) -> Session:
            session = self._load(tx)
            recent = [at for at in session.identified_at if at > tx.now - _WINDOW_SECONDS]
            if len(recent) >= _MOST_IDENTIFIES:
                raise ServiceFailure(
                    f"Ringback has logged in to Discord {_MOST_IDENTIFIES} times in an hour, and is"
                    " waiting so that Discord does not reset the token",
                    "not_sent",
                    retry_after=min(recent) + _WINDOW_SECONDS - tx.now,
                )
            session.identified_at = [*recent, tx.now]
            tx.put(session)
            return session

        self.session = self._runner.context.transact(count)

    def begin(self, id: str, resume_url: str, sequence: int | None) -> None:
        """Stores a newly started session, and whether it has missed messages to fetch.

        The bot's very first session has none, and no later one fetches messages from before it.
        """
        is_behind = bool(self.session.heard_up_to)
        self.update(id=id, resume_url=resume_url, sequence=sequence, is_behind=is_behind)

    def start_reading(self) -> None:
        """Puts any read position that has never been set at the present moment."""
        for in_groups in (False, True):
            if not self.position(in_groups):
                self.advance(in_groups, first_id_at(self._runner.context.clock.time()))

    def position(self, in_groups: bool) -> int:
        """Returns the id up to which the direct chats, or the groups, have been read."""
        return self.session.groups_heard_up_to if in_groups else self.session.heard_up_to

    def advance(self, in_groups: bool, id: int) -> None:
        """Moves the direct chats' or the groups' read position on to an id, if that is later."""
        if id > self.position(in_groups):
            self.update(**{"groups_heard_up_to" if in_groups else "heard_up_to": id})

    def update(self, **changes: object) -> None:
        """Commits changes to the stored session's fields, unless the runner has closed."""

        def commit(tx: Transaction) -> Session:
            tx.put(session := self._load(tx).model_copy(update=changes))
            return session

        if not self._runner.closed.is_set():  # By then the session may be another listener's.
            self.session = self._runner.context.transact(commit)

    def _load(self, tx: Transaction) -> Session:
        """Returns the bot's stored session, or an empty one."""
        key = self._runner.bot.account
        return tx.get(Session, key) or Session(key=key)

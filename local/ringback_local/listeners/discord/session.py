"""Where a bot has got to on Discord's Gateway, kept so that a restart loses nothing."""

from ringback_local.listeners.runner import ListenerRunner
from ringback_runtime.channels.discord.objects import first_id_at
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

# Discord resets the token after 1,000 in a day. This allows 240, and no pause of over an hour.
_MOST_IDENTIFIES = 10
_WINDOW_SECONDS = 3600


class Session(Record):
    """Its key is the bot's account."""

    kind = "discord_session"

    id: str | None = None
    resume_url: str = ""
    sequence: int | None = None
    """Of the last event whose effect is committed."""
    heard_up_to: int = 0
    """Direct messages with a later id have yet to be delivered."""
    is_behind: bool = False
    """What was written between the last session and this one has yet to be fetched."""
    identified_at: list[float] = []


class Bookmark:
    """One listener's hold on the stored session."""

    def __init__(self, station: ListenerRunner) -> None:
        self._station = station
        self.session = self._load(station.context.read())

    def count_identify(self) -> None:
        """Comes before the identify, so that one which ends in a crash is counted too."""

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

        self.session = self._station.context.transact(count)

    def begin(self, id: str, resume_url: str, sequence: int | None) -> None:
        """The first session of all has nothing to catch up on, and no later one looks behind it."""
        heard = self.session.heard_up_to
        self.move(
            id=id,
            resume_url=resume_url,
            sequence=sequence,
            is_behind=bool(heard),
            heard_up_to=heard or first_id_at(self._station.context.clock.time()),
        )

    def move(self, **changes: object) -> None:
        def commit(tx: Transaction) -> Session:
            tx.put(session := self._load(tx).model_copy(update=changes))
            return session

        if not self._station.closed.is_set():  # By then the session may be another listener's.
            self.session = self._station.context.transact(commit)

    def _load(self, tx: Transaction) -> Session:
        key = self._station.bot.account
        return tx.get(Session, key) or Session(key=key)

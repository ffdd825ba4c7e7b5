"""Admits only permitted senders and chats. Every chat event passes here, in and out.

The gate judges the sender's stable id, and refuses by default. Each bot's list is one record, read
by every commit that relies on it, so a revocation cannot be raced. Events only ever add a pending
code or note an address; who is admitted changes only by a command at the terminal, or by a sign-in
link that one printed, or a passkey that such a link enrolled.
"""

import secrets
from typing import Literal

from pydantic import BaseModel

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.access.origin import PAGE, Origin, Place
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.settings.bots import SMS
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction

Policy = Literal["pairing", "allowlist", "disabled"]
Departure = Literal["signed out", "revoked", "passkey revoked", "pushed out", "expired", "void"]

# A request goes to every paired chat in one commit, which has room for only so many writes.
MOST_PAIRED = 16
MOST_PENDING = 3
_CODE_SECONDS = 24 * 3600
_MOST_SENDS = 5
_MOST_SIGHTED = 5
_LONGEST_NAME = 60


class Session(BaseModel):
    """A browser's sign-in to the owner's page."""

    digest: str
    address: str
    begun_at: float
    expires_at: float
    seen_at: float = 0
    """When the page was last in view there, to within a few minutes."""


class Member(BaseModel):
    """A sender who is paired with a bot, and so is treated as the owner."""

    name: Prose = ""
    """The display name. The sender chooses it, so it is shown but never trusted."""
    chat: str | None = None
    """The sender's direct chat, once they have written in it."""
    session: Session | None = None
    """The sign-in of a member that is a browser, until it signs out."""
    nickname: Prose = ""
    """What the owner calls a browser."""
    passkeys: list[str] = []
    """The ids of the passkeys that a browser has made or used."""
    admitted_by: str | None = None
    """The id of the passkey that signed a browser in, if no link did."""

    def is_signed_in(self, tx: Transaction) -> bool:
        """Returns whether this browser has a session that is neither expired nor void."""
        session = self.session
        return bool(session and tx.now < session.expires_at and not is_void(tx, session.begun_at))


class Pairing(Member):
    """An unknown sender who has been sent a pairing code, which the owner has yet to accept."""

    code: str
    expires_at: float
    sends: int = 0


class Group(BaseModel):
    """A group chat that may use Ringback, with its project and its permitted senders."""

    project: str
    senders: list[str] = []
    needs_mention: bool = False
    added_at: float = 0
    """When it got these settings. What was written before then is never fetched."""


class Access(Record):
    """One bot's access list: its policy, senders and groups. The key is the bot's name."""

    kind = "access"

    policy: Policy = "pairing"
    paired: dict[str, Member] = {}
    pending: dict[str, Pairing] = {}
    groups: dict[str, Group] = {}
    sighted: list[str] = []
    """Unconfigured groups in which a paired sender has spoken, so that the owner has their ids."""
    departed: dict[str, Departure] = {}
    """Why the latest few sessions of browsers were ended, by their digests."""

    def listings(self) -> dict[str, float]:
        return {"all": 0}


def access_of(tx: Transaction, bot: str) -> Access:
    """Loads a bot's access list, or an empty one, leaving out expired pairing codes."""
    access = tx.get(Access, bot) or Access(key=bot)
    access.pending = {who: each for who, each in access.pending.items() if each.expires_at > tx.now}
    return access


def caller_for(tx: Transaction, origin: Origin) -> Caller | None:
    """Returns the caller, with its trust, for a message's origin, or None to refuse it."""
    place, access = origin.place, access_of(tx, origin.place.bot)
    group = access.groups.get(place.chat) if place.is_group else None
    if access.policy == "disabled" or (place.is_group and group is None) or is_void(tx, origin.at):
        return None
    if origin.sender in access.paired:
        return Caller(Trust.SCOPED if group else Trust.PAIRED, origin=origin)
    if group and origin.sender in group.senders:
        return Caller(Trust.SCOPED, origin=origin, project=group.project)
    return None


def may_reach(tx: Transaction, place: Place, *, pairing_code: str | None = None) -> bool:
    """Returns whether Ringback may send a message to `place`.

    `pairing_code` also permits the chat of the unpaired sender who was given that code.
    """
    if place.bot not in tx.settings.chats:
        return False
    if place.bot == SMS:
        return place.chat in tx.settings.owner_numbers
    access = access_of(tx, place.bot)
    if access.policy == "disabled":
        return False
    if place.is_group:
        return place.chat in access.groups
    invited = [each for each in access.pending.values() if each.code == pairing_code]
    return any(each.chat == place.chat for each in (*access.paired.values(), *invited))


def direct_chats(tx: Transaction) -> list[Place]:
    """Returns the chats in which the owner can be told something in private, apart from SMS."""
    lists = (access_of(tx, bot) for bot in tx.settings.chats if bot != SMS)
    places = (
        Place(bot=access.key, chat=member.chat)
        for access in lists
        for member in access.paired.values()
        if member.chat
        and access.policy != "disabled"
        and (access.key != PAGE.bot or member.is_signed_in(tx))
    )
    return list(dict.fromkeys(places))


def alerting_chats(tx: Transaction) -> list[Place]:
    """Returns the private chats in which a message notifies the owner: all but the web page."""
    return [place for place in direct_chats(tx) if place != PAGE]


def text_message_place(tx: Transaction) -> Place | None:
    """Returns the place for texting the owner's first number, or None if SMS is off."""
    return Place(bot=SMS, chat=tx.settings.owner_numbers[0]) if SMS in tx.settings.bots else None


def offer_code(tx: Transaction, origin: Origin, name: str) -> str | None:
    """Records and returns the pairing code for an unknown sender, or None if they get no answer."""
    access = access_of(tx, origin.place.bot)
    pairing = access.pending.get(origin.sender)
    if origin.place.is_group or access.policy != "pairing" or is_void(tx, origin.at):
        return None
    if pairing is None and len(access.pending) < MOST_PENDING:
        pairing = access.pending[origin.sender] = Pairing(
            name=name[:_LONGEST_NAME],
            chat=origin.place.chat,
            code=secrets.token_hex(3),
            expires_at=tx.now + _CODE_SECONDS,
        )
    if pairing is None or pairing.sends >= _MOST_SENDS:
        return None
    pairing.sends += 1
    tx.put(access)
    return pairing.code


def note_address(tx: Transaction, origin: Origin) -> bool:
    """Records a paired sender's direct chat, or the unconfigured group that they wrote in.

    Returns True when their direct chat has only now become known.
    """
    place, access = origin.place, access_of(tx, origin.place.bot)
    if (member := access.paired.get(origin.sender)) is None or access.policy == "disabled":
        return False
    if not place.is_group and member.chat != place.chat:
        member.chat = place.chat
        tx.put(access)
        return True
    if place.is_group and place.chat not in (*access.groups, *access.sighted):
        access.sighted = [*access.sighted, place.chat][-_MOST_SIGHTED:]
        tx.put(access)
    return False

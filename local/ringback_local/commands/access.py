"""The commands that say who may talk to the bots, and which browsers and passkeys count."""

import os
from collections.abc import Callable
from typing import TypeVar, get_args

from invoke.context import Context

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.base.projects import require_project
from ringback_local.machine.console import print_json, say
from ringback_local.machine.installation import Installation
from ringback_runtime.access import browsers
from ringback_runtime.access.browsers import Revoked
from ringback_runtime.access.ids import to_id
from ringback_runtime.access.origin import Place
from ringback_runtime.access.passkeys import HOW_TO_ADD, Passkey, passkeys_of
from ringback_runtime.access.senders import (
    MOST_PAIRED,
    Access,
    Group,
    Member,
    Pairing,
    Policy,
    access_of,
)
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import SMS, WEB
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import project_names

T = TypeVar("T")

_PROVIDER = "KIND or KIND:INSTANCE. Not needed when only one bot could be meant."
_CODE = "The six characters that the bot sent."
_SENDER = "The id of the sender, browser or passkey, from access.list."
_GROUP = "The group's id, from access.list."


@command(code=_CODE, provider=_PROVIDER)
def pair(_: Context, code: str, provider: str = "") -> None:
    """Admit the sender who was given this code. They can then run tasks on this machine."""
    say(admit(Installation(os.environ), code, provider))


@command(code=_CODE, provider=_PROVIDER)
def deny(_: Context, code: str, provider: str = "") -> None:
    """Discard a pairing code."""
    access, sender, _pairing = _edit(lambda tx: _take_pending(tx, code, provider))
    say(f"Denied {sender} on {access.key}.")


@command(sender=_SENDER, provider=_PROVIDER)
def revoke(_: Context, sender: str, provider: str = "") -> None:
    """Shut a sender, browser or passkey out at once, of groups too, and end their schedules."""
    from ringback_runtime.schedules.timetable import remove_those_of

    def remove(tx: Transaction) -> str:
        lists, wanted = _lists(tx, provider), sender.strip().lower()
        is_of_page = any(each.key == WEB for each in lists)
        gone = browsers.revoke(tx, wanted, AT_THE_TERMINAL.name) if is_of_page else Revoked()
        lists = [each for each in lists if _remove(each, sender)]
        if not (lists or gone.browsers or gone.passkeys):
            raise RingbackError("there is no such sender; see: ringback access.list")
        for access in lists:
            tx.put(access)
        bots = [access.key for access in lists] or [WEB]
        ended = remove_those_of(tx, bots, sender.strip(), by=AT_THE_TERMINAL.name)
        for browser in gone.browsers:
            ended = remove_those_of(tx, [WEB], browser, by=AT_THE_TERMINAL.name) or ended
        others = ", ".join(each for each in (*gone.browsers, *gone.passkeys) if each != wanted)
        sentences = (
            f"Revoked on {', '.join(bots)}.",
            others and f"With it went {others}.",
            ended and "Their schedules are removed.",
            "Their tasks carry on; see: ringback task.list",
        )
        advice = _what_is_left_of_passkeys(tx, gone) if bots == [WEB] else ""
        return f"{' '.join(each for each in sentences if each)}\n{advice}".strip()

    say(_edit(remove))


@command("list", provider=_PROVIDER, json=JSON_HELP)
def list_(_: Context, provider: str = "", json: bool = False) -> None:
    """Show each bot's policy, senders, pending codes and groups, and browsers and passkeys."""
    view = Installation(os.environ).context().read()
    lists = _lists(view, provider)
    if json:
        print_json([_public(view, access) for access in lists])
        return
    for access in lists:
        say(WEB if access.key == WEB else f"{access.key} (policy: {access.policy})", "bold")
        say("\n".join(f"  {line}" for line in _lines(view, access) or ["nobody yet"]))
    if not lists:
        say("No chat is connected. Connect one with: ringback setup")


@command(sender="Their stable id at the provider, not their name.", provider=_PROVIDER)
def allow(_: Context, sender: str, provider: str = "") -> None:
    """Admit a sender by id, with no code."""

    def add(tx: Transaction, access: Access) -> None:
        who = to_id(access.key, sender)
        known = access.pending.pop(who, None) or access.paired.get(who) or Member()
        _add(tx, access, who, known)

    say(f"Allowed on {_edit_one(provider, add)}. Requests reach them once they write to the bot.")


@command(policy="pairing, allowlist or disabled.", provider=_PROVIDER)
def policy(_: Context, policy: str, provider: str = "") -> None:
    """Say whether strangers get a code (pairing), or silence (allowlist), or all do (disabled)."""
    from ringback_runtime.chat.pairing import mention_pending_approvals

    chosen = next((each for each in get_args(Policy) if each == policy.strip().lower()), None)
    if chosen is None:
        raise RingbackError("the policy is pairing, allowlist or disabled")

    def change(tx: Transaction, access: Access) -> None:
        if access.policy == "disabled" and chosen != "disabled":
            for chat in filter(None, (member.chat for member in access.paired.values())):
                mention_pending_approvals(tx, Place(bot=access.key, chat=chat))
        access.policy = chosen
        if chosen != "pairing":
            access.pending = {}

    say(f"The policy of {_edit_one(provider, change)} is now {chosen}.")


@command(
    group=_GROUP,
    project="The project that its tasks run in. Not needed with only one.",
    senders="Ids, separated by commas, of others than the paired who may use it.",
    mention="Ignore messages that do not mention or reply to the bot.",
    provider=_PROVIDER,
)
def add_group(
    _: Context,
    group: str,
    project: str = "",
    senders: str = "",
    mention: bool = False,
    provider: str = "",
) -> None:
    """Let a group start, follow and stop tasks of its own. This replaces its earlier settings."""
    from ringback_runtime.tasks.fuzzy_names import match_project

    def add(tx: Transaction, access: Access) -> None:
        name = project or match_project(None, project_names(tx))
        require_project(tx, name)
        listed = [to_id(access.key, each) for each in senders.split(",") if each.strip()]
        chat = to_id(access.key, group, is_group=True)
        access.groups[chat] = Group(
            project=name, senders=listed, needs_mention=mention, added_at=tx.now
        )
        access.sighted = [each for each in access.sighted if each != chat]

    say(f"Added the group on {_edit_one(provider, add)}.")
    _say_what_a_group_reads(project)


@command(group=_GROUP, provider=_PROVIDER)
def remove_group(_: Context, group: str, provider: str = "") -> None:
    """Ignore a group again."""

    def remove(_tx: Transaction, access: Access) -> None:
        if access.groups.pop(to_id(access.key, group, is_group=True), None) is None:
            raise RingbackError("there is no such group; see: ringback access.list")

    say(f"Removed the group from {_edit_one(provider, remove)}.")


def _what_is_left_of_passkeys(tx: Transaction, gone: Revoked) -> str:
    """Says which passkeys still work after a revocation on the page, or what having none means."""
    enrolled = passkeys_of(tx).enrolled
    if working := ", ".join(name for name, each in enrolled.items() if not each.why_cancelled(tx)):
        return f"Still valid: {working}. Revoke any that a lost device may hold too."
    if enrolled:
        return f"No passkey works now. For a new one, run: {HOW_TO_ADD}"
    last = "That was the last passkey. Without another factor, a second tap allows a risky request."
    return last if gone.passkeys else ""


def _say_what_a_group_reads(project: str) -> None:
    """Tells the owner if a group's project is only part of a repository, all of which git shows."""
    from ringback_local.changes.task_changes import top_of

    installation = Installation(os.environ)
    projects = installation.context().settings.projects
    if (known := projects.get(project or next(iter(projects), ""))) and known.path.is_dir():
        path = known.path.resolve()
        if (top := top_of(installation, path)) != path:
            say(f"It can read all that git tracks in {top}, and its history.", "yellow")


def admit(installation: Installation, code: str, provider: str = "") -> str:
    """Pairs the sender who was given this code, welcomes them, and returns a line that says so."""
    from ringback_runtime.chat.pairing import welcome

    def move(tx: Transaction) -> str:
        access, sender, pairing = _take_pending(tx, code, provider)
        _add(tx, access, sender, pairing)
        if pairing.chat:
            welcome(tx, Place(bot=access.key, chat=pairing.chat))
        return f"Paired {_named(sender, pairing)} on {access.key}."

    return _edit(move, installation)


def _edit(change: Callable[[Transaction], T], installation: Installation | None = None) -> T:
    """Runs `change` in a transaction on this machine's store, and returns its result."""
    installation = installation or Installation(os.environ)
    return installation.context().transact(change)


def _edit_one(provider: str, change: Callable[[Transaction, Access], None]) -> str:
    """Applies `change` to the access list of the one bot meant, and returns the bot's name."""

    def edit(tx: Transaction) -> str:
        access = _only(_bots_lists(tx, provider), "no chat is connected; run: ringback setup")
        change(tx, access)
        tx.put(access)
        return access.key

    return _edit(edit)


def _lists(tx: Transaction, provider: str) -> list[Access]:
    """Returns the access list of the named bot, or else all the lists. SMS has none.

    Bots that are switched off are included, so that a sender can be revoked there too.
    """
    names = sorted({*tx.settings.bots, *(each.key for each in tx.scan(Access, "all"))} - {SMS})
    if (wanted := provider.strip().lower()) and wanted not in names:
        raise RingbackError(f"there is no such bot; there are: {', '.join(names) or 'none'}")
    return [access_of(tx, name) for name in names if wanted in ("", name)]


def _bots_lists(tx: Transaction, provider: str) -> list[Access]:
    """Returns the same access lists as `_lists`, but refuses or leaves out the web page's."""
    if provider.strip().lower() == WEB:
        raise RingbackError("a browser can only be revoked, or signed in with: ringback open")
    return [each for each in _lists(tx, provider) if each.key != WEB]


def _only(lists: list[Access], if_none: str) -> Access:
    """Returns the only list. Raises if there are several, or with `if_none` if there is none."""
    if len(lists) > 1:
        raise RingbackError(f"say which with --provider: {', '.join(each.key for each in lists)}")
    if not lists:
        raise RingbackError(if_none)
    return lists[0]


def _take_pending(tx: Transaction, typed: str, provider: str) -> tuple[Access, str, Pairing]:
    """Removes the pending pairing with this code, and returns its list, its sender and itself."""

    def holders(access: Access) -> list[str]:
        return [who for who, each in access.pending.items() if each.code == typed.strip().lower()]

    if_none = "that code is not pending; write to the bot again for a new one"
    access = _only([each for each in _lists(tx, provider) if holders(each)], if_none)
    tx.put(access)
    sender = holders(access)[0]
    return access, sender, access.pending.pop(sender)


def _add(tx: Transaction, access: Access, sender: str, known: Member) -> None:
    """Adds a sender to a bot's paired senders, and raises if too many are then paired in all."""
    access.paired[sender] = Member(name=known.name, chat=known.chat)
    elsewhere = sum(len(each.paired) for each in _bots_lists(tx, "") if each.key != access.key)
    if elsewhere + len(access.paired) > MOST_PAIRED:
        raise RingbackError(f"at most {MOST_PAIRED} senders can be paired; revoke one first")


def _remove(access: Access, sender: str) -> bool:
    """Removes a sender from the paired, the pending and every group. True if they were in any."""
    before, wanted = access.model_copy(deep=True), sender.strip().casefold()
    access.paired = {who: it for who, it in access.paired.items() if who.casefold() != wanted}
    access.pending = {who: it for who, it in access.pending.items() if who.casefold() != wanted}
    for group in access.groups.values():
        group.senders = [who for who in group.senders if who.casefold() != wanted]
    return access != before


def _named(sender: str, member: Member) -> str:
    """Returns the sender's id, followed by their name in brackets if it is known."""
    name = ", ".join(filter(None, (member.nickname, member.name)))
    return f"{sender} ({' '.join(name.split())})" if name else sender


def _address_of(tx: Transaction, browser: Member) -> str | None:
    """Returns the address at which a browser is signed in, or None if it is signed out."""
    return browser.session.address if browser.session and browser.is_signed_in(tx) else None


def _browser_line(tx: Transaction, who: str, browser: Member) -> str:
    address, session = _address_of(tx, browser), browser.session
    seen = f", seen {_ago(tx, session.seen_at or session.begun_at)}" if address and session else ""
    held = ", ".join(each for each in browser.passkeys if each in passkeys_of(tx).enrolled)
    return f"{_named(who, browser)}  {address or 'signed out'}{seen}{held and f', has {held}'}"


def _passkey_line(tx: Transaction, name: str, passkey: Passkey) -> str:
    used = f"used {_ago(tx, passkey.used_at)}" if passkey.used_at else "never used"
    state = f"unusable, as {why}" if (why := passkey.why_unusable(tx)) else used
    return f"{name} ({passkey.name})  {passkey.host}, made {_ago(tx, passkey.made_at)}, {state}"


def _ago(tx: Transaction, at: float) -> str:
    minutes = int(max(tx.now - at, 0) // 60)
    if minutes < 120:
        return f"{minutes} min ago"
    return f"{minutes // 60} hours ago" if minutes < 48 * 60 else f"{minutes // 1440} days ago"


def _lines(tx: Transaction, access: Access) -> list[str]:
    """Returns the lines that `access.list` prints for one bot, or for the page's browsers."""
    if access.key == WEB:
        return [
            *(_browser_line(tx, who, each) for who, each in access.paired.items()),
            *(_passkey_line(tx, name, each) for name, each in passkeys_of(tx).enrolled.items()),
        ]
    return [
        *(f"paired   {_named(who, each)}" for who, each in access.paired.items()),
        *(
            f"pending  {_named(who, each)}, code {each.code}"
            for who, each in access.pending.items()
        ),
        *(
            f"group    {chat} in {each.project}"
            + (", by mention" if each.needs_mention else "")
            + (f", also for {', '.join(each.senders)}" if each.senders else "")
            for chat, each in access.groups.items()
        ),
        *(f"ignored  group {chat}; see access.add-group" for chat in access.sighted),
    ]


def _public(tx: Transaction, access: Access) -> dict[str, object]:
    """Returns one access list as `access.list --json` prints it."""

    def paired(who: str, member: Member) -> dict[str, str | None]:
        more = {"address": _address_of(tx, member)} if access.key == WEB else {}
        return {"sender": who, "name": member.nickname or member.name, **more}

    passkeys = [
        {"passkey": name, "name": each.name, "host": each.host, "problem": each.why_unusable(tx)}
        for name, each in passkeys_of(tx).enrolled.items()
    ]
    return {
        "provider": access.key,
        "policy": access.policy,
        "paired": [paired(who, each) for who, each in access.paired.items()],
        "pending": [
            {"sender": who, "name": each.name, "code": each.code}
            for who, each in access.pending.items()
        ],
        "groups": [
            {"group": chat, **each.model_dump(exclude={"added_at"})}
            for chat, each in access.groups.items()
        ],
        "ignored_groups": access.sighted,
        **({"passkeys": passkeys} if access.key == WEB else {}),
    }

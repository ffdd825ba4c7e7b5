"""The chat commands about requests and grants, where the owner is, and the lockdown."""

from functools import partial

from ringback_runtime.approvals.approval import CODE_LETTERS
from ringback_runtime.channels.chat import Button
from ringback_runtime.chat import pairing
from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.chat.words import take_word
from ringback_runtime.delivery.callbacks import ringing_in_words
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.text.literal import visible


def _approvals(use: Use) -> None:
    """Runs `approvals`, which shows each pending approval request."""
    result = use.dialogue.perform("list_pending_approvals")
    if result.data["approvals"]:
        pairing.show_pending_approvals(use.dialogue.tx, use.dialogue.place)
    else:
        use.dialogue.say(result.words)


def _call_me(use: Use) -> None:
    """Runs `call me`, which asks Ringback to ring the owner now."""
    use.dialogue.perform("request_callback", in_minutes=0)
    use.dialogue.say(ringing_in_words(use.dialogue.tx))


def _grants(use: Use) -> None:
    """Runs `grants`, which lists the commands allowed for a whole task, with Revoke buttons."""
    result = use.dialogue.perform("list_grants")
    for grant in result.data["grants"]:
        use.dialogue.say(
            f"Task {grant['task_id']} may run this for up to {grant['minutes_left']} min more:\n",
            Piece(text=visible(grant["command"]), style="literal"),
            buttons=[Button(label="Revoke", says=f"/revoke {grant['code']}")],
        )
    if result.words:
        use.dialogue.say(result.words)


def _revoke(use: Use) -> None:
    """Runs `revoke`, which takes back the grant with the given code, or all grants."""
    code = take_word(use.incoming.text)[0]
    result = use.dialogue.perform("revoke_grants", code=None if code in ("", "all") else code)
    use.dialogue.say(result.words)


def _set_away(use: Use, *, away: bool) -> None:
    """Runs `away` or `back`, which record whether the owner is away from their desk."""
    use.dialogue.say(use.dialogue.perform("set_away", away=away).words)


def _lock_down(use: Use) -> None:
    """Runs `lockdown`, which stops everything until it is lifted at the terminal."""
    use.dialogue.perform("lock_down")  # Every paired chat is told.


_A_CODE = rf"((all|[{CODE_LETTERS}]{{5}})\W?)?"

COMMANDS = {
    "approvals": Command(_approvals, "approvals", "shows what is waiting", in_groups=False),
    "callme": Command(_call_me, "call me", "rings your phone", in_groups=False),
    "grants": Command(_grants, "grants", "shows what is allowed for a whole task", in_groups=False),
    "revoke": Command(
        _revoke, "revoke [CODE]", "takes back one grant, or all", _A_CODE, in_groups=False
    ),
    "away": Command(
        partial(_set_away, away=True), "away", "sends your desk's prompts at once", in_groups=False
    ),
    "back": Command(partial(_set_away, away=False), "back", "undoes away", in_groups=False),
    "lockdown": Command(
        _lock_down, "lockdown", "stops everything, until your terminal lifts it", in_groups=False
    ),
}

"""Shows an approval in chats, and lets a chat allow only what it was shown in full.

Each chat gets its own post of the request, called a copy. A chat can allow only with the words of a
button on its own copy, and only once all of that copy has been sent.
"""

from collections.abc import Sequence
from functools import partial

from ringback_runtime.access.origin import PAGE, Place
from ringback_runtime.approvals import questions, wording
from ringback_runtime.approvals.approval import FOR_TASK, Approval, why_unshowable
from ringback_runtime.channels.chat import Button
from ringback_runtime.delivery import posts
from ringback_runtime.delivery.posts import Piece, Post
from ringback_runtime.policy.request import Level
from ringback_runtime.settings.bots import SMS
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.literal import legible, visible
from ringback_runtime.text.wording import shortened

_LONGEST_IN_CHAT = 12_000
_LONGEST_BY_SMS = 700  # One message, even if every character takes two units.
_MOST_OPTIONS = 20
_LONGEST_LABEL = 40
_TICK = "\N{CHECK MARK} "

PICK, DONE, NONE = "pick", "done", "none"
"""A question's buttons say `pick CODE` and then `2`, `1,3`, `+2`, `-2`, `done` or `none`.

A number there is always a place in the list, whatever the options are called.
"""


def offer(tx: Transaction, approval: Approval, place: Place) -> str | None:
    """Posts an approval to one of the owner's private chats, as a step in escalating it.

    Returns the key of that chat's copy, or None if the chat cannot have one.
    """
    if place.is_group:
        return None
    if place.chat_key in approval.copies:
        return approval.copies[place.chat_key]
    if place.bot != SMS:
        show(tx, approval, place)
    elif _is_textable(tx, approval):
        _post_copy(tx, approval, place, pieces_of(approval), _yes_buttons(approval))
    return approval.copies.get(place.chat_key)


def show(tx: Transaction, approval: Approval, place: Place) -> None:
    """Posts an approval to a chat with its buttons. One that cannot be shown can only be denied."""
    if not _can_show(tx, approval, _LONGEST_IN_CHAT):
        words = (
            f"{wording.who(approval)} has a request that I can't show here in full,"
            " so it can't be allowed here. Read it with: ringback approvals.list"
        )
        _post_copy(tx, approval, place, [Piece(text=words)], [])
        return
    hint, extra = [Piece(text=". After a no, you can add a reason.")], []
    if approval.request.options:
        what = "all that apply" if approval.request.takes_several else "an option"
        hint = [Piece(text=f". Or reply with {what}, or in your own words.")]
        if questions.has_numbers_for_names(approval.request):
            hint.append(Piece(text=" A number means the option of that name, if there is one."))
    if approval.can_be_granted:
        extra = [Button(label="Allow for this task", says=f"yes {approval.key} {FOR_TASK}")]
        terms = Piece(text=f". {wording.grant_terms(approval)}")
        hint += [Piece(text=" Or send "), Piece(text=extra[0].says, style="code"), terms]
    _post_copy(tx, approval, place, pieces_of(approval), _yes_buttons(approval), hint, extra)


def ask_to_confirm(tx: Transaction, approval: Approval, place: Place, *, for_task: bool) -> None:
    """Posts a risky request again, with a warning and a Confirm button.

    It is a new message, so that tapping twice in one spot confirms nothing.
    """
    terms, scope = (f" {wording.grant_terms(approval)}", f" {FOR_TASK}") if for_task else ("", "")
    warning = f"Are you sure? This needs confirming, as {approval.rating.reason}.{terms}\n\n"
    confirm = Button(label="Confirm", says=f"confirm {approval.key}{scope}")
    _post_copy(tx, approval, place, [Piece(text=warning), *pieces_of(approval)], [confirm])


def was_offered(tx: Transaction, approval: Approval, place: Place, words: str) -> bool:
    """Returns whether this chat was sent the whole request, with a button that says `words`."""
    copy = _copy_in(tx, approval, place)
    if copy is None or why_unshowable(tx, approval.request):  # A worker knows fewer secrets.
        return False
    return copy.is_offered and any(each.says == words for each in copy.buttons)


def was_asked(tx: Transaction, approval: Approval, place: Place) -> bool:
    """Returns whether this chat was sent the whole of a question, with its options."""
    return was_offered(tx, approval, place, _yes_buttons(approval)[0].says)


def message_in(tx: Transaction, approval: Approval, place: Place) -> str | None:
    """Returns the id of the message that holds an approval's buttons in a chat, if it is known."""
    copy = _copy_in(tx, approval, place)
    return copy.message if copy else None


def place_of(tx: Transaction, approval: Approval, chat: Place) -> Place | None:
    """Returns where in a chat an approval is shown, which may be in one of its threads."""
    copy = _copy_in(tx, approval, chat)
    return copy.place if copy else None


def show_ticks(tx: Transaction, approval: Approval) -> None:
    """Marks the options picked so far on the buttons of each chat's copy of a question."""
    for key in approval.copies.values():
        copy = tx.get(Post, key)
        if copy and copy.is_open and len(copy.buttons) > 1:
            copy.buttons = [*_yes_buttons(approval), copy.buttons[-1]]
            copy.revision += copy.place.bot != SMS
            copy.not_before = copy.not_before if copy.retries else 0
            tx.put(copy)


def close_all(tx: Transaction, approval: Approval) -> None:
    """Replaces the buttons on each chat's copy of an approval with how the approval ended."""
    for key in approval.copies.values():
        posts.close(tx, key, _ending(approval))


def close_tapped_message(
    tx: Transaction, approval: Approval | None, place: Place, message: str
) -> None:
    """Removes the buttons from a tapped message whose approval is settled or unknown.

    The chat's current copy is left alone, since closing its post does the same.
    """
    copy = _copy_in(tx, approval, place) if approval else None
    if copy and copy.message == message:
        return
    is_showable = approval and _can_show(tx, approval, _LONGEST_IN_CHAT)
    posts.post(
        tx,
        place,
        *(pieces_of(approval) if approval and is_showable else []),
        footer=[_ending(approval) if approval else "There is no such request."],
        state="sent",
        account=tx.settings.chats[place.bot].account,
        message=message,
        revision=1,
    )


def _post_copy(
    tx: Transaction,
    approval: Approval,
    place: Place,
    body: list[Piece],
    allowing: list[Button],
    hint: Sequence[Piece] = (),
    extra: Sequence[Button] = (),
) -> None:
    """Posts a chat's copy of an approval, adding a Deny button and closing any earlier copy."""
    code, is_question = approval.key, bool(approval.request.options)
    deny = Button(label="Deny", says=f"no {code}")
    yes = [Piece(text=allowing[0].says, style="code"), Piece(text=" or ")] if allowing else []
    if is_question and allowing:
        deny, yes = Button(label="None of these", says=f"{PICK} {code} {NONE}"), _example(approval)
    # Deny stays second, as on the keypad, for those who answer by number.
    earlier, buttons = _copy_in(tx, approval, place), [*allowing, deny, *extra]
    is_known = bool(earlier and earlier.is_offered and earlier.buttons == buttons)
    if earlier:
        posts.close(tx, earlier.key, "See the newer message.")
    typed: list[Piece | str] = ["Send ", *yes, Piece(text=f"no {code}", style="code"), *hint]
    copy = posts.post(
        tx,
        place,
        *body,
        footer=[] if place == PAGE else typed,  # The page shows a form.
        buttons=buttons,
        is_open=True,
        has_been_shown=is_known,
        task=approval.task,
        approval=code,
        if_lost=f'{wording.who(approval)} is waiting for you. Send "approvals" to see why.',
    )
    approval.copies[place.chat_key] = copy.key
    tx.put(approval)


def _copy_in(tx: Transaction, approval: Approval, place: Place) -> Post | None:
    """Returns the post that shows this approval in a chat, if there is one."""
    key = approval.copies.get(place.chat_key)
    return tx.get(Post, key) if key else None


def _is_textable(tx: Transaction, approval: Approval) -> bool:
    """Returns whether the request may go by SMS: it needs no confirming, and fits one message."""
    return approval.rating.level is Level.ASK and _can_show(tx, approval, _LONGEST_BY_SMS)


def _can_show(tx: Transaction, approval: Approval, longest: int) -> bool:
    """Returns whether the request is short enough, has few enough options and holds no secret."""
    text = wording.written(approval)
    is_short = len(text) <= longest and len(approval.request.options) <= _MOST_OPTIONS
    return is_short and tx.redact(text) == text


def pieces_of(approval: Approval, *, lists_options: bool = True) -> list[Piece]:
    """Returns the request's text as styled pieces, with hidden characters made visible."""

    def piece(text: str, style: str) -> Piece:
        shown = visible(text) if style == "literal" else wording.as_prose(approval, text)
        return Piece.model_validate({"text": shown, "style": style})

    first, *rest = wording.parts(
        approval,
        own=partial(piece, style="bold"),
        exact=partial(piece, style="literal"),
        prose=partial(piece, style="markdown" if approval.request.kind == "plan" else "plain"),
        lists_options=lists_options,
    )
    return [first, *(each for part in rest for each in (Piece(text="\n"), part))]


def _yes_buttons(approval: Approval) -> list[Button]:
    """Returns the buttons that say yes: one for each option of a question, or else Allow."""
    request, pick = approval.request, f"{PICK} {approval.key}"
    if not request.options:
        return [Button(label="Allow", says=f"yes {approval.key}")]
    buttons = []
    for index, name in enumerate(request.names):
        mark, sign = (_TICK, "-") if index in approval.ticked else ("", "+")
        name = shortened(" ".join(legible(name).split()), _LONGEST_LABEL - len(mark))
        says = f"{pick} {sign * request.takes_several}{index + 1}"
        buttons.append(Button(label=f"{mark}{name or index + 1}", says=says))
    done = [Button(label="Done", says=f"{pick} {DONE}")] if request.takes_several else []
    return [*buttons, *done]


def _example(approval: Approval) -> list[Piece]:
    """Shows how to type an answer to a question, by name if its options are called by numbers."""
    request = approval.request
    given, kind = ["1", "2"][: len(request.options)], "number"
    if questions.has_numbers_for_names(request):
        given, kind = [" ".join(legible(name).split()) for name in request.names[:2]], "option"
    chosen = ", ".join(given[: 1 + request.takes_several])
    others = f"any other {kind}s" if request.takes_several else f"another {kind}"
    return [
        Piece(text=f"yes {approval.key} {chosen}", style="code"),
        Piece(text=f" (or {others}) or "),
    ]


def _ending(approval: Approval) -> Piece:
    return Piece(text=wording.ending(approval), style="bold")

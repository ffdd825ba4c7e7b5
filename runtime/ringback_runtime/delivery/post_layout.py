"""Lays a post out as the messages that one provider can take."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ringback_runtime.channels.chat import ChatClient, Part
from ringback_runtime.delivery.posts import Piece, Post
from ringback_runtime.text.markup import parse
from ringback_runtime.text.redactor import Redactor
from ringback_runtime.text.spans import Span, merged, text_of
from ringback_runtime.text.split import split

REPEAT_MARK = "(Possible repeat)"

_GAP = Span("\n\n")


def parts_of(post: Post, client: ChatClient, redact: Redactor) -> list[Part]:
    """Splits a post into the messages that the provider can take, with the footer at the end.

    The body is split by itself, so that a new footer moves none of it. Each message leaves room to
    be marked as a possible repeat, for the same reason.
    """
    fits = partial(_fits_if_marked, client)
    body, footer = _body(post, client, redact), _footer(post, client, redact)
    if body and fits(joined := _joined(body[-1], footer)):
        messages = [*body[:-1], joined]
    else:
        messages = body + split(footer, fits)
    return [
        _part(post, client, number, spans, is_last=number == len(messages))
        for number, spans in enumerate(messages, start=1)
    ]


def revised_part(post: Post, client: ChatClient, redact: Redactor) -> Part:
    """Returns what the last message that was sent for a post should now be edited to show."""
    body, footer = _body(post, client, redact), _footer(post, client, redact)
    kept = body[-1] if body and post.parts_sent <= len(body) else []
    joined = _joined(kept, footer)
    spans = joined if client.fits(joined) else kept
    return _part(post, client, post.parts_sent, spans, is_last=True)


def unstyled(part: Part) -> Part:
    """Returns the same message as plain text, with its buttons."""
    return Part(part.key, [Span(text_of(part.spans))], part.buttons)


def marked_as_repeat(part: Part) -> Part:
    """Returns the same message, under a line which says that the chat may already have it."""
    return Part(part.key, _marked(part.spans), part.buttons)


def _marked(spans: Sequence[Span]) -> list[Span]:
    return merged([Span(f"{REPEAT_MARK}\n"), *spans])


def _fits_if_marked(client: ChatClient, spans: Sequence[Span]) -> bool:
    return client.fits(_marked(spans))


def _part(post: Post, client: ChatClient, number: int, spans: list[Span], *, is_last: bool) -> Part:
    """Builds a post's numbered message. Only the last gets buttons, if the provider has them."""
    has_buttons = is_last and client.traits.buttons == "native"
    return Part(f"{post.key}-{number}", spans, post.buttons if has_buttons else ())


def _body(post: Post, client: ChatClient, redact: Redactor) -> list[list[Span]]:
    """Returns a post's body as redacted spans, split into one list for each message."""
    spans, fits = spans_of(post.body, redact), partial(_fits_if_marked, client)
    if post.is_progress:  # Only one message is kept up to date, so the rest is left out.
        footer = _footer(post, client, redact)
        return split(spans, lambda part: fits(_joined(list(part), footer)))[:1]
    return split(spans, fits)


def _footer(post: Post, client: ChatClient, redact: Redactor) -> list[Span]:
    """Returns a post's footer as spans, after a numbered menu if that stands in for buttons."""
    spans = spans_of(post.footer, redact)
    if not (post.buttons and client.traits.buttons == "numbered"):
        return spans
    menu = "".join(f"{n}. {button.label}\n" for n, button in enumerate(post.buttons, start=1))
    return _joined([Span(f"{menu}Reply to this message with a number.")], spans)


def spans_of(pieces: Iterable[Piece], redact: Callable[[str], str]) -> list[Span]:
    """Turns pieces into styled spans, parsing any Markdown.

    If the text then turns out to hold a secret, it is returned redacted, as one plain span.
    """
    spans = merged(
        span
        for piece in pieces
        for span in (
            parse(piece.text) if piece.style == "markdown" else [Span(piece.text, piece.style)]
        )
    )
    # Markup can hide a secret from the redactor, by standing in the middle of it.
    text = text_of(spans)
    return spans if (redacted := redact(text)) == text else [Span(redacted)]


def _joined(above: list[Span], below: list[Span]) -> list[Span]:
    """Joins two lists of spans, with a blank line between them if neither is empty."""
    return merged([*above, _GAP, *below]) if above and below else above or below

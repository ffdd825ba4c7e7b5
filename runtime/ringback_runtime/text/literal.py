"""Shows or says text exactly, for requests that the owner is asked to approve."""

import re
import unicodedata
from itertools import groupby

_SYMBOLS = {
    "!": "exclamation mark",
    '"': "double quote",
    "#": "hash",
    "$": "dollar",
    "%": "percent",
    "&": "ampersand",
    "'": "single quote",
    "(": "open parenthesis",
    ")": "close parenthesis",
    "*": "star",
    "+": "plus",
    ",": "comma",
    "-": "dash",
    ".": "dot",
    "/": "slash",
    ":": "colon",
    ";": "semicolon",
    "<": "less than",
    "=": "equals",
    ">": "greater than",
    "?": "question mark",
    "@": "at sign",
    "[": "open bracket",
    "\\": "backslash",
    "]": "close bracket",
    "^": "caret",
    "_": "underscore",
    "`": "backtick",
    "{": "open brace",
    "|": "pipe",
    "}": "close brace",
    "~": "tilde",
    "\n": "new line",
    "\t": "tab",
}
_PIECE = re.compile(r"(?P<flag>-[A-Za-z]{1,4}\b)|[A-Za-z0-9]+|.", re.DOTALL)
# Printable by Unicode's account, yet drawn as nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0]|[\ufe00-\ufe0f]|[\U000e0100-\U000e01ef]"
)
_SPELLING = re.compile(
    r"""
    ( [\u00a0\u2009\u202f\u3000]
    | (?<=[0-9\#*])\ufe0f(?=\u20e3)
    | (?<=[^\x00-\xa0\u200b-\u200f\ufe00-\ufe0f])(?:\ufe0f\u200d?|[\u200c\u200d])
    )
    """,
    re.VERBOSE,
)


def is_hidden(character: str) -> bool:
    """Returns whether a character is invisible or unprintable, other than a newline or tab."""
    return character not in "\n\t" and (
        not character.isprintable() or bool(_BLANK.match(character))
    )


def visible(text: str) -> str:
    """Returns the text with every hidden character written as an escape, such as <U+200B>."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(f"<U+{ord(each):04X}>" if is_hidden(each) else each for each in text)


def legible(prose: str) -> str:
    """Returns prose as `visible` does, but for the hidden characters that belong to its spelling.

    Those are one joiner or emoji mark after a character beyond ASCII, and spaces of other widths.
    """
    pieces = _SPELLING.split(prose)
    return "".join(each if index % 2 else visible(each) for index, each in enumerate(pieces))


def encodable(text: str) -> str:
    """Returns the text with "?" for anything that UTF-8 cannot hold.

    An escape, or a file's name, can give half of a surrogate pair.
    """
    return text.encode(errors="replace").decode()


def spelled(text: str) -> str:
    """Returns the text as words to be spoken exactly, with each symbol named.

    Commas make pauses, which show the word that each symbol belongs to.
    """
    phrases = []
    for is_bare, group in groupby(filter(None, text.split(" ")), key=_is_bare):
        words = list(group)
        phrases += [" ".join(words)] if is_bare else [_spell_word(word) for word in words]
    return ", ".join(phrases)


def _is_bare(word: str) -> bool:
    """Returns whether a word is only ASCII letters and digits, and so needs no spelling out."""
    return word.isascii() and word.isalnum()


def _spell_word(word: str) -> str:
    """Returns one word for speaking, with its symbols named."""
    return " ".join(_spell_piece(piece) for piece in _PIECE.finditer(word))


def _spell_piece(match: re.Match[str]) -> str:
    """Returns the spoken form of one piece of a word: an option, plain letters, or one symbol."""
    piece = match[0]
    if match["flag"]:
        if match.start() > 0:
            return f"dash {piece[1:]}"
        # -d and -D often differ in how much they destroy.
        letters = (f"capital {letter}" if letter.isupper() else letter for letter in piece[1:])
        return " ".join(["dash", *letters])
    if _is_bare(piece):
        return piece
    if piece in _SYMBOLS:
        return _SYMBOLS[piece]
    name = unicodedata.name(piece, f"code {ord(piece)}").lower()
    return f"hidden character {name}" if is_hidden(piece) else f"character {name}"

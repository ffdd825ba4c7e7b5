"""Turns Markdown into words fit to be said: no markup, links, code or diffs."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from ringback_runtime.text.languages import is_english, quoted, unquoted
from ringback_runtime.text.literal import is_hidden, spelled
from ringback_runtime.text.scripts import WIDE_STOPS, count_unspaced
from ringback_runtime.text.wording import sentence

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_URL = re.compile(r"(?:\b[a-z][a-z0-9+]{1,9}://|\bwww\.|\bgit@)\S*[^\s.,;:!?)]", re.IGNORECASE)
_DIFF_START = r"(?:diff --git |--- \S.*\n\+\+\+ |@@ -\d)"
_BARE_DIFF = re.compile(
    rf"^{_DIFF_START}.*(?:\n(?:[-+ @\\]|diff |index |(?:new|deleted) file ).*|\n(?=\n[-+ @]))*",
    re.MULTILINE,
)
_DIFF_LINE = re.compile(r"^(?:[-+]|@@|diff )", re.MULTILINE)
# Angle brackets could be taken for SSML; the rest would be read out or stumbled over.
_UNSAID = re.compile(r"[*_`#|~\\<>\[\]{}]")
_SYMBOL_WORDS = {" < ": " less than ", " > ": " greater than ", "&&": " and ", "&": " and "}
_AFTER_WIDE_STOP = re.compile(f"(?<=[{WIDE_STOPS}])")
_LETTERS_TO_A_SIGN = 3  # Such a sign is a syllable or two.
_DIFF_MENTION = "There is a diff, which I won't read out."
_CODE_MENTION = "There is some code, which I won't read out."

_Spell = Callable[[str], str] | None
"""What spells out links and code, or None if they are only to be mentioned."""


def speakable(markdown: str) -> str:
    """Returns Markdown as words to be spoken. Links, code blocks and diffs are only mentioned."""
    markdown = _BARE_DIFF.sub(f"\n{_DIFF_MENTION}\n", markdown)
    return _join(_blocks(markdown, spell=None))


def speakable_in_full(markdown: str, language: str) -> str:
    """Returns all of the Markdown as speech, with links and code spelled out.

    It is for plans and questions, of which the owner must hear everything. Its prose is marked as
    being in the owner's `language`, and what is spelled out as being English.
    """
    spell = spelled if is_english(language) else lambda text: unquoted(spelled(text))
    return quoted(_join(_blocks(markdown, spell)), language)


def speaking_length(text: str) -> int:
    """Returns how many characters of English would take as long to say as this text."""
    return len(text) + (_LETTERS_TO_A_SIGN - 1) * count_unspaced(text)


def plain(text: str) -> str:
    """Returns the text on one line, with nothing that a speech engine would take as markup."""
    for symbol, words in _SYMBOL_WORDS.items():
        text = text.replace(symbol, words)
    if not text.isprintable():
        text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)
        text = "".join(" " if is_hidden(each) else each for each in text)
    text = _AFTER_WIDE_STOP.sub(" ", text)  # Speech is streamed and timed in spaced pieces.
    return " ".join(_UNSAID.sub(" ", text).split())


def _join(blocks: Iterator[str]) -> str:
    """Joins blocks into one line of plain speech, ending all but the last as sentences."""
    said = [block for block in map(plain, blocks) if block]
    return " ".join([*map(sentence, said[:-1]), *said[-1:]])


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Slow to import, and most webhooks have no need of it.

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    # A link definition is drawn as nothing, so it could hide words from a plan.
    return parser.disable("reference")


def _blocks(markdown: str, spell: _Spell) -> Iterator[str]:
    """Yields the words to say for each block of the Markdown."""
    for token in _parser().parse(markdown):
        if token.type == "list_item_open":
            yield token.info  # Its number, if it has one.
        elif token.type == "inline":
            yield _inline(token.children or [], spell)
        elif token.type in ("fence", "code_block"):
            yield spell(token.content.rstrip("\n")) if spell else _mention(token)


def _mention(code: "Token") -> str:
    """Returns the sentence that is said in place of a code block or diff."""
    is_diff = code.info.strip() in ("diff", "patch") or _DIFF_LINE.search(code.content)
    return _DIFF_MENTION if is_diff else _CODE_MENTION


def _inline(tokens: list["Token"], spell: _Spell) -> str:
    """Returns the words to say for inline Markdown."""
    pieces = []
    target = ""
    for token in tokens:
        if token.type == "link_open" and token.markup != "autolink":
            target = str(token.attrs["href"])
        elif token.type == "link_close" and target:
            pieces.append(f" ({spell(target) if spell else 'a link'})")
            target = ""
        elif token.type == "code_inline" and spell:
            pieces.append(spell(token.content))
        else:
            pieces.append(" " if token.type.endswith("break") else token.content)
    text = _URL.sub(lambda url: spell(url[0]) if spell else "a link", "".join(pieces))
    if not spell:
        return text
    return " ".join(spell(word) if _UNSAID.search(word) else word for word in text.split())


class SpeechStream:
    """Releases a streamed reply word by word, holding back whatever may yet become markup.

    Each release renders all the settled text again and returns the words not yet returned,
    so the stream says the same as `speakable` would of the whole.
    """

    _PROSE = re.compile(r"(?!diff |index )(?:[^\W\d_](?:[^\W\d_]|['\u2019,.!?:;])* )+")
    _SENTENCES = re.compile(rf"(?![-+@|\s]).*[^\d\s](?:[.!?\u0964] |[{WIDE_STOPS}])")

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._text = ""
        self._settled = 0
        self._released: list[str] = []

    def feed(self, delta: str) -> str:
        """Takes the next piece of the reply, and returns any new words that are safe to say."""
        self._text += delta
        settled = self._settled_length()
        if settled <= self._settled:
            return ""
        self._settled = settled
        return self._release(self._text[:settled])

    def finish(self) -> str:
        """Ends the reply, and returns the words that were still held back."""
        rest = self._release(self._text)
        return f"{rest} " if self._released else ""

    def _settled_length(self) -> int:
        """Returns the length of the text whose spoken form cannot be changed by what comes next."""
        done, newline, line = self._text.rpartition("\n")
        start = len(done) + len(newline)
        if done.rpartition("\n")[2].startswith(("---", "|")) and not line[:1].isalpha():
            return 0  # The next line decides whether that began a diff or a table.
        prose = self._PROSE.match(line)
        sentences = self._SENTENCES.match(line)
        if sentences and (sentences[0].count("`") % 2 or "[" in sentences[0].rpartition(")")[2]):
            sentences = None
        return start + max((match.end() for match in (prose, sentences) if match), default=0)

    def _release(self, text: str) -> str:
        """Renders the text as redacted speech, and returns the words not returned before."""
        # Twice, because markup can split a secret and speech can shorten one.
        said = plain(self._redact(speakable(self._redact(text))))
        words, count = said.split(), len(self._released)
        if len(words) <= count:
            return ""
        fresh = " ".join(words[count:])
        if count:  # A paragraph gains its full stop only when another follows.
            fresh = f". {fresh}" if words[count - 1] == f"{self._released[-1]}." else f" {fresh}"
        self._released = words
        return fresh

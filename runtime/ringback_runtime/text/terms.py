"""Turns text into search terms, in the same way for indexing and for queries in either store.

A term is only letters and digits, so no query can hold an operator.
"""

import re
import sys
import unicodedata
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

_WITHOUT_SPACES = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese, taken by the character.
_WORD = rf"[{_WITHOUT_SPACES}]|[^\W_{_WITHOUT_SPACES}]+"  # Too slow to compile at a cold start.
_LONGEST_TERM = 40
_IN_EVERY_SENTENCE = frozenset(
    re.findall(
        r"\w+",
        "a about an and are as at be by did do does for from had has have how i in is it me my of"
        " on or s that the this to was we were what when where which who why with you your",
    )
)


def terms_in(text: str) -> list[str]:
    """Returns the text's words as stems in lower case, without accents or the commonest words."""
    if not text:
        return []
    letters = unicodedata.normalize("NFKD", text).casefold()
    bare = "".join(each for each in letters if not unicodedata.combining(each))
    words = re.findall(_WORD, bare)
    return [_stem(word[:_LONGEST_TERM]) for word in words if word not in _IN_EVERY_SENTENCE]


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    """Returns a word's English stem, so that "tests" and "testing" match."""
    # A stemmer holds its word as it works, so threads cannot share one.
    return str(_english().EnglishStemmer().stemWord(word))


@cache
def _english() -> ModuleType:
    """Loads the English stemmer alone. Importing its package would load 3 MB of other languages."""
    library = find_spec("snowballstemmer")
    assert library
    package = sys.modules["_snowball"] = ModuleType("_snowball")
    package.__path__ = list(library.submodule_search_locations or ())
    return import_module("_snowball.english_stemmer")

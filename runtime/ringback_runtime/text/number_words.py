"""Reads numbers that are written as words, in a language other than English.

The words come from the Unicode CLDR's rules for spelling numbers out. Digits said one by one are
read exactly. Pairs and hundreds can run together, as "forty three hundred" does in English.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import product

from ringback_runtime.text.languages import code_of
from ringback_runtime.text.scripts import is_unspaced

# How people say digits on the phone, where the written rules give other words.
_AS_SAID = {
    "de": {"zwo": 2},
    "fr": {"septante": 70, "huitante": 80, "nonante": 90},
    "ja": {"ゼロ": 0},
    "pt": {"meia": 6},
    "zh": {"幺": 1},
}
_CASES = re.compile("(?<!nat)ive|instrumental|plural")  # Nobody counts in a grammatical case.
_GAP = r"[\s\-\u00ad\u200b]"
_LETTER = r"[\w\u0300-\u036f\u0900-\u0dff]"  # With the marks that are part of a word.


def find_numbers(text: str, language: str) -> Iterator[tuple[str, int, int]]:
    """Yields the digits, start and end of each stretch of number words in the text."""
    if not (words := _words(code_of(language))):
        return
    values = {word.replace(" ", ""): value for word, value in words.items()}
    word, stretch = _patterns(code_of(language))
    lowered = "".join(each.lower()[0] for each in text)  # It must keep its length.
    for found in stretch.finditer(lowered):
        numbers = (values[re.sub(_GAP, "", each)] for each in word.findall(found[0]))
        yield _digits(numbers), found.start(), found.end()


def _digits(numbers: Iterable[int]) -> str:
    """Joins the values of some words: 700 and 29 make "729", while 7 and 29 stay side by side."""
    groups: list[int] = []
    for number in numbers:
        last = groups[-1] if groups else 0
        room = 1000 if last % 1000 == 0 else 100 if last % 100 == 0 else 0
        if number == 1000 and 0 < last < 1000:
            groups[-1] *= number
        elif last and 0 < number < room:
            groups[-1] += number
        else:
            groups.append(number)
    return "".join(map(str, groups))


@cache
def _patterns(code: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Returns patterns for one number word and for a stretch of them, which may be one compound."""
    longest_first = sorted(_words(code), key=len, reverse=True)
    word = "|".join(f"{_GAP}?".join(map(re.escape, each.split())) for each in longest_first)
    if is_unspaced(longest_first[0]):
        return re.compile(word), re.compile(f"(?>(?:{word})+)")
    part = rf"(?>(?:{word})(?!{_LETTER})|{word})"
    compound = rf"(?>{part}+)(?!{_LETTER})"
    return re.compile(part), re.compile(rf"(?<!{_LETTER}){compound}(?>(?:{_GAP}{compound})*)")


@cache
def _words(code: str) -> dict[str, int]:
    """Returns the value of each of a language's number words, or none if the CLDR lacks it."""
    from unicode_rbnf import RbnfEngine  # Only an owner with another language needs it.

    if code not in RbnfEngine.get_supported_languages():
        return {}
    engine = RbnfEngine.for_language(code)

    def spelled(number: int) -> set[str]:
        forms = engine.format_number(number).text_by_ruleset.items()
        return {re.sub(_GAP, " ", form.lower()) for name, form in forms if not _CASES.search(name)}

    def rest_of(number: int, part: int, cut: Callable[[str, str], str]) -> set[str]:
        """Returns the number's words less the part's, as "mila" is left of "duemila"."""
        left = {cut(whole, each).strip() for whole in spelled(number) for each in spelled(part)}
        return left - spelled(number) - {""}

    # Italian drops a letter where some words join, so each of its compounds is listed.
    numbers = range(1001) if code == "it" else (*range(100), *range(100, 1001, 100))
    forms = {number: spelled(number) for number in numbers}
    for hundreds in range(100, 1000, 100):
        forms[hundreds] |= rest_of(hundreds + 7, 7, str.removesuffix)
    for scale, count in product((100, 1000), (2, 7)):
        forms[scale] |= rest_of(count * scale, count, str.removeprefix)
    values = {word: number for number in reversed(forms) for word in forms[number]}
    return values | _AS_SAID.get(code, {})

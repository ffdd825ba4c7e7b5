"""Finds personal data that follows a pattern, verifying check digits where there are any.

People's names follow no pattern, so they are not found.
"""

import re
from collections.abc import Callable, Iterator
from importlib import import_module

from ringback_runtime.text.cued_pattern import CuedPattern

_EMAIL = re.compile(
    r"(?<![\w.+/:-])([\w.+-]{1,64}+)(?:@|%40)((?:[a-z0-9-]{1,63}+\.){1,5}[a-z]{2,24})\b", re.I
)
_SHARED_MAILBOX = re.compile(
    r"git|.*no-?reply.*|admin|bugs|contact|dev|hello|help|info|sales|security|support|team|user|you",
    re.I,
)
_NO_REAL_DOMAIN = re.compile(
    r"(.*\.)?example\.\w+|.*noreply.*|\dx\..*|.*\.(example|internal|invalid|local|localhost|service|test)",
    re.I,
)
_PHONE = re.compile(r"(?<![\w.+-])(\+\d[\d ().-]{7,20}\d|(\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4})\b")
_CARD = re.compile(
    r"(?<![\w.-])(?=4|5[1-5]|2[2-7]|3[47]|6011)\d{4}([ -]?)(\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{5})"
    r"(?![\w-])"
)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b")
_SOCIAL_SECURITY = re.compile(r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])")
_FICTIONAL = re.compile(r"1\d{3}55501\d\d|442079460\d{3}")  # Set aside for examples and drama.
_LABELLED = re.compile(
    r"(?i)\b(?:dob|date.of.birth|birth.?date|passport(?:.(?:number|no))?|national.insurance.number)"
    r"[\"']?[ :=]{1,4}[\"']?[A-Z]{0,2} ?\d[\d /.-]{5,}"
)
_LABELS = ("dob", "birth", "passport", "national")


def personal_data(text: str) -> Iterator[tuple[int, str]]:
    """Yields the line number and a description of each piece of personal data in `text`."""
    for what, pattern, is_real in _PERSONAL:
        line, counted = 1, 0
        for found in filter(is_real, pattern.finditer(text)):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            yield line, what


def _is_someones_address(found: re.Match[str]) -> bool:
    """Whether an email address looks like a person's, and not a shared or made-up one."""
    return not (_SHARED_MAILBOX.fullmatch(found[1]) or _NO_REAL_DOMAIN.fullmatch(found[2]))


def _is_phone_number(found: re.Match[str]) -> bool:
    """Whether a match is a valid phone number, outside the ranges reserved for fiction."""
    import phonenumbers

    numbers = (each.number for each in phonenumbers.PhoneNumberMatcher(found[0], "US"))
    return any(not _FICTIONAL.fullmatch(f"{n.country_code}{n.national_number}") for n in numbers)


def _passes(scheme: str) -> Callable[[re.Match[str]], bool]:
    """Returns a function that checks a matched number with the `stdnum` module named `scheme`."""

    def check(found: re.Match[str]) -> bool:
        return bool(import_module(f"stdnum.{scheme}").is_valid(re.sub("[ -]", "", found[0])))

    return check


def _is_card(found: re.Match[str]) -> bool:
    """Whether a match is a real-looking card number. Published test cards repeat a few digits."""
    return len(set(filter(str.isdigit, found[0]))) > 3 and _passes("luhn")(found)


_PERSONAL: tuple[tuple[str, CuedPattern, Callable[[re.Match[str]], bool]], ...] = (
    ("an email address", CuedPattern(_EMAIL, "@", "%40"), _is_someones_address),
    ("a phone number", CuedPattern(_PHONE, "+0", "000-0000", "000.0000"), _is_phone_number),
    ("a card number", CuedPattern(_CARD, "0000 0000", "0000-0000", "0" * 15), _is_card),
    ("a bank account", CuedPattern(_IBAN, "00"), _passes("iban")),
    ("a social security number", CuedPattern(_SOCIAL_SECURITY, "000-00-0000"), _passes("us.ssn")),
    ("a date of birth or an id number", CuedPattern(_LABELLED, *_LABELS), bool),
)

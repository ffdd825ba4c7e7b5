"""A pattern that is tried only on some lines finds all that it would have found anyway."""

import random
import re

import pytest

from ringback_local.workspace.scan import personal, scanner
from ringback_runtime.text import credentials
from ringback_runtime.text.cued_pattern import CuedPattern
from ringback_runtime.text.redactor import Redactor
from tests.support.scan_samples import SETS, judged

CUED = [
    each
    for values in (vars(credentials).values(), vars(scanner).values(), *personal._PERSONAL)
    for each in values
    if isinstance(each, CuedPattern)
]
RANDOM = "Zq7xT2mK9vB4nR8wL3cY6hJ1fD5gS0aPeU2iO"


def spans(pattern, text):
    return [each.span() for each in pattern.finditer(text)]


def test_every_cued_pattern_finds_the_same_in_the_samples_however_they_are_joined():
    samples, dice = [text for name in SETS for _, text, _ in judged(name)], random.Random(1)
    for joint in ("\n", " ", "", "\r\n", "\n\nplain\n\n\n\n\n\n\n", "\né\n"):
        text = joint.join(dice.sample(samples, len(samples)))
        for cued in CUED:
            assert spans(cued, text) == spans(cued._pattern, text)
    assert all(spans(cued, "\n".join([*samples, "PASSWORD=aB3&x9Q!77zz"])) for cued in CUED)


@pytest.mark.parametrize(
    "prefix",
    "sk- sk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ npm_ hf_ dop_v1_ "  # noqa: SIM905
    "glpat- xoxb- xapp- GOCSPX- AIza".split(),
)
def test_each_prefix_has_a_cue(prefix):
    assert Redactor()(f"plums\nsee {prefix}{RANDOM}\npears") == "plums\nsee [redacted]\npears"


@pytest.mark.parametrize("gap", [": ", ":\n  ", "\n\n\n\n\n"])
def test_a_header_may_go_on_to_a_later_line(gap):
    assert RANDOM not in Redactor()(f"plums\nAuthorization{gap}Bot {RANDOM}\npears")


@pytest.mark.parametrize("text", ["\N{KELVIN SIGN}ey 12", "key \N{ARABIC-INDIC DIGIT ONE}2"])
def test_letters_and_digits_beyond_ascii_need_no_cue(text):
    assert spans(CuedPattern(re.compile(r"(?i)key \d\d"), "key 00"), f"a\n{text}\nb") == [(2, 8)]

"""Digits, secrets and speech."""

import re
from pathlib import Path

import pytest

from ringback_runtime.text.digits import could_be_a_pin, find_runs
from ringback_runtime.text.literal import spelled, visible
from ringback_runtime.text.redactor import REDACTED, WITHHELD, Redactor
from ringback_runtime.text.spoken import SpeechStream, speakable


@pytest.mark.parametrize(
    ("said", "runs"),
    [
        ("oh four double seven two nine", ["047729"]),
        ("Zero four, seventy-seven, twenty-nine.", ["047729"]),
        ("oh for double seven to nine", ["047729"]),
        ("0-4-7 7, 29", ["047729"]),
        ("\uff10\uff14\uff17\uff17\uff12\uff19", ["047729"]),
        ("triple one double 2 three", ["111223"]),
        ("twelve thirty four fifty", ["123450"]),
        ("four hundred and eighty two nine hundred thirteen", ["482913"]),
        ("four hundred eighty two thousand and thirteen", ["482013"]),
        ("from 100 to 200", ["100", "200"]),
        ("someone often wants to", []),
    ],
)
def test_digits_are_found_however_they_are_said(said, runs):
    assert [run.digits for run in find_runs(said)] == runs


@pytest.mark.parametrize(
    "message",
    [
        *("047729", " 047 729 ", "04-77-29", "047729#", "*047729#", "0477291.", "12345678"),
        *("0, 4, 7, 7, 2, 9", "04.77.29", "047\u2013729", "`047729`", "\u200e047\u200b729\n"),
        *("Oh four double seven twenty-nine.", "\u0660\u0664\u0667\u0667\u0662\u0669"),
        *("\u0966\u096a\u096d\u096d\u0968\u096f\u0964", "\uff10\uff14\uff17 729\uff03"),
    ],
)
def test_six_to_eight_digits_alone_could_be_a_pin(message):
    assert could_be_a_pin(message)


@pytest.mark.parametrize(
    "message",
    [
        *("", "04772", "123456789", "order 047729", "047729 please", "100 times 200", "$120000"),
        *("127.0.0.1", "12:30:45", "1/12/2026", "1200 + 345", "a047729", "\u8ba2\u5355047729"),
    ],
)
def test_any_other_message_could_not(message):
    assert not could_be_a_pin(message)


@pytest.mark.parametrize(
    "secret",
    [
        "sk-ant-api03-" + "a1" * 20,
        "ghp_" + "a1" * 18,
        "xoxb-1234567890-abcdef",
        "AKIA" + "A1" * 8,
        "1234567890:" + "A" * 35,
        "eyJhbGciOiJI.eyJzdWIiOiIx.SflKxwRJSMeKKF2Q",
        "-----BEGIN OPENSSH PRIVATE KEY-----\nabc\n-----END OPENSSH PRIVATE KEY-----",
        "our-own-secret",
    ],
)
def test_a_credential_is_hidden_by_shape_or_value(secret):
    assert Redactor(["our-own-secret"])(f"use {secret} here") == f"use {REDACTED} here"


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("https://me:hunter2@git.example.test/x", "https://me:[redacted]@git.example.test/x"),
        ("Authorization: Bearer abc123def456ghi", "Authorization: Bearer [redacted]"),
        ('DB_PASSWORD="c0rrecthorsebattery"', 'DB_PASSWORD="[redacted]"'),
    ],
)
def test_what_labels_a_secret_stays(text, redacted):
    redact = Redactor()
    assert redact(text) == redact(redacted) == redacted


def test_ordinary_text_is_untouched():
    text = "task-runner-for-the-whole-team got token = read_token() on http://localhost:8080/a@b"
    assert Redactor(["", "a"])(text) == text


def test_text_is_withheld_if_the_redactor_fails():
    assert Redactor([b"not text"])("anything") == WITHHELD


MARKDOWN = [
    ("**Fixed** retry_count", "Fixed retry count"),
    ("# Done\n\n- one thing\n- `load_user_cfg`", "Done. one thing. load user cfg"),
    ("See [the run](https://ci.example.test/1) now.", "See the run (a link) now."),
    ("At https://git.example.test/a_b. Then *.py", "At a link. Then .py"),
    ("If n < 3 && ok, an `unclosed tick", "If n less than 3 and ok, an unclosed tick"),
    ("Run:\n```sh\nmake\n```\nDone.", "Run: There is some code, which I won't read out. Done."),
    (
        "Look.\ndiff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old one. \n+new\n\nBye.",
        "Look. There is a diff, which I won't read out. Bye.",
    ),
    ("Look.\n--- a/x\n+++ b/x\n-old\n+new\n", "Look. There is a diff, which I won't read out."),
    ("12. That is all.", "12. That is all."),
    ("| a | b |\n|---|---|\n| 1 | 2 |", "a. b. 1. 2"),
]


@pytest.mark.parametrize(("markdown", "said"), MARKDOWN)
def test_markdown_becomes_speech(markdown, said):
    assert speakable(markdown) == said


@pytest.mark.parametrize("size", [1, 2, 5, 1000])
@pytest.mark.parametrize(("markdown", "said"), MARKDOWN)
def test_a_stream_says_the_same_however_it_is_cut(markdown, said, size):
    stream = SpeechStream(Redactor())
    pieces = [stream.feed(markdown[at : at + size]) for at in range(0, len(markdown), size)]
    assert "".join([*pieces, stream.finish()]).strip() == said


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("git push origin main", "git push origin main"),
        ("rm -rf / tmp", "rm, dash r f, slash, tmp"),
        ("rm -rf /tmp", "rm, dash r f, slash tmp"),
        ("git branch -D x", "git branch, dash capital D, x"),
        ("a\nb", "a new line b"),
        ("m\u0430in", "m character cyrillic small letter a in"),
    ],
)
def test_a_command_is_said_exactly(text, said):
    assert spelled(text) == said


def test_hidden_characters_are_made_visible():
    assert visible("a\u200b\r\x1b\u202e\u3164é\n") == "a<U+200B><U+000D><U+001B><U+202E><U+3164>é\n"


def test_text_that_cannot_be_checked_is_taken_to_hold_a_credential():
    assert Redactor([b"not text"]).holds_credential("anything")


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, as in Debian 12, that can match wrongly or for ever. Use `(?>...)`."""
    sources = Path(__file__).parents[2].glob("*/ringback_*/**/*.py")
    found = {each: re.findall(r"\)(?:[*+?]|\{[\d,]+\})\+", each.read_text()) for each in sources}
    assert found
    assert [each for each in found if found[each]] == []


@pytest.mark.parametrize(
    ("language", "said", "runs"),
    [
        ("de", "Siebenundvierzigtausendsiebenhundertneunundzwanzig", ["47729"]),
        ("de", "Achtung, keine dreisten Neuner", []),
        ("da", "tre seks to fire", ["3624"]),
        ("es", "cero cuatro, setecientos setenta y dos, 9", ["047729"]),
        ("fr", "quatre-vingt-dix-neuf puis six cent six", ["99", "606"]),
        ("hi", "शून्य चार सात, दोस्त", ["047"]),
        ("it", "duecentottantacinque", ["285"]),
        ("tr", "İki altı", ["26"]),  # noqa: RUF001
        ("ko", "공사칠칠이구입니다", ["047729"]),
        ("yo", "one 2", ["12"]),
    ],
)
def test_numbers_are_found_in_the_words_of_other_languages(language, said, runs):
    assert [run.digits for run in find_runs(said, language)] == runs

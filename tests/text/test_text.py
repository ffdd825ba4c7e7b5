"""Digits, secrets and speech."""

import re
from pathlib import Path

import pytest

from ringback_runtime.text.digits import find_runs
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
        ("pin 04 77 29, or oh four seven seven two nine", "pin [digits], or [digits]"),
    ],
)
def test_what_labels_a_secret_stays(text, redacted):
    redact = Redactor(pin="047729")
    assert redact(text) == redact(redacted) == redacted


def test_ordinary_text_is_untouched():
    text = "task-runner-for-the-whole-team got token = read_token() on http://localhost:8080/a@b"
    assert Redactor(["", "a"], "047729")(text) == text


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


def test_a_stream_holds_digits_back_until_the_redactor_has_seen_them_all():
    stream = SpeechStream(Redactor(pin="047729"))
    pieces = [stream.feed(each) for each in "It is oh four seven seven two nine or 04 77 29 now"]
    assert "".join([*pieces, stream.finish()]) == "It is digits or digits now "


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


def test_every_other_use_of_the_redactor_fails_closed_too():
    broken = Redactor([b"not text"], pin="047729")
    assert [broken.blindly("anything"), broken.as_heard("anything")] == [WITHHELD] * 2
    assert broken.holds_credential("anything")


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, as in Debian 12, that can match wrongly or for ever. Use `(?>...)`."""
    sources = Path(__file__).parents[2].glob("*/ringback_*/**/*.py")
    found = {each: re.findall(r"\)(?:[*+?]|\{[\d,]+\})\+", each.read_text()) for each in sources}
    assert found
    assert [each for each in found if found[each]] == []

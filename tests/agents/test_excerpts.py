"""No part of a secret reaches a transcript, wherever the text was split or cut."""

import base64
import random

import pytest

from ringback_local.agents.protocol import LONGEST_TEXT, Said
from ringback_local.agents.shell import GAP
from ringback_local.agents.tool_calls import ToolCalls
from ringback_local.worker.excerpts import LONGEST_OUTPUT, Excerpts
from ringback_runtime.text.redactor import Redactor

_NOISE = base64.b64encode(random.Random(1).randbytes(210)).decode()
_PLAIN = _NOISE.replace("+", "a").replace("/", "Z")
_LINES = "\n".join(_NOISE[n : n + 64] for n in range(0, 150, 64))[:150]
_PHRASE, _TWO_LINES = "vexing quartz jumbo fjord", "Qz81kx\nWv72jm\nYp63hn"
_MARK = "-----{} RSA PRIVATE KEY-----"

SECRETS = {
    "token": ("sk-" + "ant-{}", _PLAIN[:40]),
    "labelled": ("password = '{}'", _PLAIN[40:60]),
    "in a URL": ("postgres://app:{}@db.test/x", _PLAIN[60:76]),
    "key": (f"{_MARK.format('BEGIN')}\n{{}}\n{_MARK.format('END')}", _LINES),
    "known, with spaces": ("{}", _PHRASE),
    "known, of several lines": ("{}", _TWO_LINES),
}
excerpts = Excerpts(Redactor([_PHRASE, _TWO_LINES]))
each_secret = pytest.mark.parametrize(("form", "secret"), SECRETS.values(), ids=SECRETS)


def parts_in(text, secret):
    return [secret[n : n + 4] for n in range(len(secret) - 3) if secret[n : n + 4] in text]


@each_secret
def test_a_message_that_is_arriving_shows_no_part_of_a_secret(form, secret):
    text = f"Here it is:\n{form.format(secret)}\nThat is all. "
    for end in range(len(text) + 1):
        assert not parts_in(excerpts.draft(text[:end]), secret), text[:end]
    assert excerpts.draft(text).endswith("That is all.")


@each_secret
@pytest.mark.parametrize(
    "mark",
    [GAP, " [70 characters are left out] ", "\n\n... [70 characters truncated] ...\n\n"],
    ids=["shell", "tool", "claude"],
)
def test_a_secret_at_a_cut_that_a_tool_made_is_not_kept(form, secret, mark):
    whole = form.format(secret)
    for at in range(whole.index(secret) + 1, whole.index(secret) + len(secret)):
        kept = excerpts.output(f"First.\n{whole[:at]}{mark}{whole[at:]}\nLast.")
        assert not parts_in(kept, secret), at
        assert (kept[:6], mark in kept, kept[-5:]) == ("First.", True, "Last.")


@each_secret
def test_a_secret_at_the_transcripts_own_cut_or_the_drivers_is_not_kept(form, secret):
    whole = form.format(secret)
    inside = whole.index(secret) + len(secret) // 2
    for end in (LONGEST_OUTPUT // 2, LONGEST_TEXT):
        text = Said(text=f"{'.' * (end - inside - 1)}\n{whole}\n{'.' * LONGEST_OUTPUT}").text
        assert not parts_in(kept := excerpts.output(text), secret)
        assert "characters are left out]" in kept
    assert kept.endswith("[The rest is left out.]")


def test_neither_colours_nor_a_calls_arguments_disguise_a_secret(tmp_path):
    assert excerpts.output(f"\x1b[31m{_PHRASE[:9]}\x1b[m\x1b[K{_PHRASE[9:]}") == "[redacted]"
    sent = []
    ToolCalls(sent.append, tmp_path).begin("a", "mcp__notes__add", {"note": {"text": _TWO_LINES}})
    assert (sent[0].tool, excerpts.subject(sent[0].subject)) == ("notes: add", "text: [redacted]")


def test_a_set_of_questions_is_named_by_its_questions(tmp_path):
    sent, asked = [], [{"question": each, "header": "Fruit"} for each in ("Plum?", "Fig?")]
    ToolCalls(sent.append, tmp_path).begin("a", "AskUserQuestion", {"questions": asked})
    assert sent[0].subject == "Plum?\nFig?"


def test_a_commit_message_stays_hidden_as_it_arrives():
    text = "Done.\n\n<commit-message>\nRound up\n</commit-message>\n<pull-request>\nWhy\n"
    assert {excerpts.draft(text[:end]) for end in range(6, len(text) + 1)} == {"Done."}
    assert excerpts.words(text) == "Done."


def test_hidden_characters_are_made_visible_and_spelling_is_left():
    family = "\N{MAN}\u200d\N{GIRL}"
    assert excerpts.words(f"a\u202eb {family}") == f"a<U+202E>b {family}"
    assert excerpts.output("a\r\nb\rc\x1b[2J") == "a\nb<U+000D>c<U+001B>[2J"


def test_a_script_without_spaces_arrives_a_clause_at_a_time():
    assert excerpts.draft("好的。我来看") == "好的。"

"""Calls in a language other than English, and the choice of Twilio's voice."""

import json
from xml.etree.ElementTree import fromstring

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.phone import SimulatedCall
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.access.trust import Trust
from ringback_runtime.phone import phrases
from ringback_runtime.policy.request import Request

PIN_IN_WORDS = {
    "de": ["null vier sieben sieben zwo neun", "Null vier, siebenundsiebzig, neunundzwanzig."],
    "fr": ["zéro quarante-sept sept cent vingt-neuf"],
    "ja": ["暗証番号はゼロ四七七二九です"],
    "ru": ["Ноль четыре семь, 7 2 9"],
}


@pytest.fixture
def voiced(monkeypatch):
    """Each stretch of speech that Twilio is given, with the language or voice that is to say it."""
    said, take, post = [], SimulatedCall._take, SimulatedCall.post

    def note(voice, words):
        if said and said[-1][0] == voice:
            said[-1] = (voice, said[-1][1] + words)
        elif words.strip():
            said.append((voice, words))

    def taking(call, frame):
        note(frame.get("lang"), frame.get("token", ""))
        take(call, frame)

    def posting(call, url, **fields):
        status, body = post(call, url, **fields)
        for say in fromstring(body or "<None/>").iter("Say"):
            note(say.get("voice"), say.text)
        return status, body

    monkeypatch.setattr(SimulatedCall, "_take", taking)
    monkeypatch.setattr(SimulatedCall, "post", posting)
    return lambda words: {voice for voice, text in said if words in text}


@pytest.fixture(params=[("relay", "de-DE"), ("gather", "Polly.Vicki-Neural")], ids=lambda p: p[0])
def german(request, make_world):
    world = make_world(voice_mode=request.param[0], language="de")
    world.voice = request.param[1]
    return world


def test_the_model_answers_in_the_language_and_ringback_in_english(german, voiced):
    start = Use("dispatch_task", {"description": "Repariere den Test"})
    german.model.voice("Repariere", start, "Ich rufe zurück. Sonst noch etwas?")
    call = german.call_with_pin()
    call.say("Repariere den Test")
    call.hear("Sonst noch etwas")
    assert "Answer only in German" in german.model.voice_requests[0]["system"][-1]["text"]
    assert (voiced("Starting task 1"), voiced("Ich rufe zurück")) == ({None}, {german.voice})
    assert german.task().description == "Repariere den Test"


def test_a_result_is_read_by_both_voices(german, voiced):
    german.finished_task("Die Pflaumen sind reif.")
    said = german.answer_callback().hear("reif")
    assert (voiced("Task 1 in orchard"), voiced("Pflaumen sind reif")) == ({None}, {german.voice})
    assert not {"\u2039", "\u203a"} & set(said)


def test_a_command_is_read_in_english_and_approved_with_a_key(german, voiced):
    command = "git push origin \u2039größe"
    code = german.waiting_task(Request(kind="command", subject=command))
    call = german.answer_callback()
    call.hear("wait for me to confirm")
    assert voiced("git push origin") == voiced("o with diaeresis") == voiced("Press 1") == {None}
    call.press("1")
    call.hear(phrases.APPROVED)
    assert german.approval(code).state == "allowed"


def test_code_in_a_plan_is_spelled_in_english_whatever_stands_before_it(german, voiced):
    german.waiting_task(Request(kind="plan", subject="Ich lösche \u2039 `rm -rf alt` und teste."))
    german.answer_callback().hear("wait for me to confirm")
    assert voiced("Ich lösche") == voiced("und teste") == {german.voice}
    assert voiced("rm, dash r f, alt") == {None}


def test_nothing_said_before_the_pin_is_kept_or_passed_on(german):
    call = german.phone.dial()
    for words in (PIN, *PIN_IN_WORDS["de"], "nul fier sieben siem zwai noin, und bitte pushen"):
        call.say(words)
        call.hear(phrases.KEYS_UNTIL_PIN)
    assert (german.record_of(call).trust, german.model.voice_requests) == (Trust.CLAIMED, [])
    assert "sieben" not in str(german.stored())
    call.press(f"{PIN}#")
    call.hear(phrases.PIN_ACCEPTED)


@pytest.mark.parametrize("language", PIN_IN_WORDS)
def test_the_pin_said_again_in_words_is_masked_and_other_numbers_are_not(make_world, language):
    world = make_world(language=language)
    call = world.call_with_pin()
    for words in (*PIN_IN_WORDS[language], "Port 8080, Ticket 123456"):
        call.say(words)
        call.wait(3)
    messages = world.model.voice_requests[-1]["messages"]
    _, *guesses, work = [each["content"][-1]["text"] for each in messages if each["role"] == "user"]
    assert {each.strip(".暗証番号はです") for each in guesses} == {"[digits]"}
    assert work == "Port 8080, Ticket 123456"


def test_a_long_number_in_words_is_masked_even_if_it_is_misread(make_world):
    world = make_world(language="de")
    world.call_with_pin().say("null vier sieben acht zwo neun und dreihundert Zeilen")
    world.sleep(3)
    asked = json.dumps(world.model.voice_requests[-1]["messages"])
    assert "[digits] und dreihundert Zeilen" in asked


def test_a_reply_without_spaces_is_said_whole_and_a_question_takes_its_time(make_world, voiced):
    world = make_world(voice_mode="relay", language="ja")
    world.model.voice("どう", "テストは通りました。他に何かありますか。以上です")
    call = world.call_with_pin()
    call.say("どうですか")
    assert (
        call.hear("以上です").replace(" ", "") == "テストは通りました。他に何かありますか。以上です"
    )
    assert voiced("通りました") == {"ja-JP"}

    question = Request(kind="question", subject="色" * 100, options=("赤", "青"))
    code = world.waiting_task(question)
    call.hear("色", to_the_end=False)
    call.wait(12)  # Time enough for as many letters of English.
    call.press("1")
    call.hear(phrases.HEAR_IT_FIRST, to_the_end=False)
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize(
    ("settings", "relay", "other"),
    [
        ({}, ("en-US", "en-US", None, None), []),
        ({"language": "sw"}, ("en-US", "en-US", None, None), []),
        ({"language": "de_AT.UTF-8"}, ("de-DE", "en-US", None, None), [{"code": "de-DE"}]),
        (
            {"language": "en-GB", "twilio_voice": " polly.Brian-Neural"},
            ("en-GB", "en-GB", "Amazon", "Brian-Neural"),
            [],
        ),
        (
            {"language": "French", "twilio_voice": "ElevenLabs.aB3"},
            ("fr-FR", "en-US", None, None),
            [{"code": "fr-FR", "ttsProvider": "ElevenLabs", "voice": "aB3"}],
        ),
    ],
)
def test_the_relay_is_told_the_languages_and_the_voice(make_world, settings, relay, other):
    stream = make_world(voice_mode="relay", **settings).phone.dial().verb[0]
    names = ("transcriptionLanguage", "ttsLanguage", "ttsProvider", "voice")
    assert tuple(map(stream.get, names)) == relay
    assert [each.attrib for each in stream.iter("Language")] == other


@pytest.mark.parametrize(
    ("settings", "hears", "greets"),
    [
        ({"twilio_voice": "Google.en-US-Neural2-D"}, "en-US", "Google.en-US-Neural2-D"),
        ({"twilio_voice": "ElevenLabs.aB3"}, "en-US", None),
        ({"language": "zh", "twilio_voice": "Polly.Zhiyu"}, "cmn-Hans-CN", None),
    ],
)
def test_a_gather_is_told_the_language_and_the_voice(make_world, settings, hears, greets):
    gather = make_world(voice_mode="gather", **settings).phone.dial().verb
    assert (gather.get("language"), gather[0].get("voice")) == (hears, greets)


def test_a_call_keeps_the_language_that_it_began_in(german):
    call = german.phone.dial()
    german.home.set("language", "en")
    call.say(PIN_IN_WORDS["de"][0])
    call.hear(phrases.KEYS_UNTIL_PIN)

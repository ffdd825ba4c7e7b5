"""Writes a call's present state as TwiML. It changes nothing, so a retry gets the same answer."""

import math
import textwrap
from collections.abc import Iterable

from twilio.twiml.voice_response import Connect, ConversationRelay, Gather, VoiceResponse

from ringback_handlers.events import HttpReply
from ringback_handlers.phone.signature import socket_url
from ringback_runtime.access.digests import keyed_digest
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Call
from ringback_runtime.channels.twilio import (
    GATHER_PATH,
    HOLD_PATH,
    MEDIA_PATH,
    PLAYED_PATH,
    RELAY_ENDED_PATH,
    RELAY_PATH,
    webhook_url,
)
from ringback_runtime.phone import phrases
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.vocabulary import expected_words
from ringback_runtime.text.languages import ENGLISH, by_language, call_voices, is_english

_LONGEST_SAY = 3000
_GATHER_LOCALES = {"zh-CN": "cmn-Hans-CN"}


def for_call(call: Call, view: Transaction) -> HttpReply:
    """Returns the TwiML for a call's state: hang up, open a stream, hold, or speak and listen."""
    response, settings = VoiceResponse(), view.settings
    script = [] if call.streaming else [speech.text for speech in call.playback.script]
    if call.ending == "now":
        _say(response, call, settings, [] if call.streams_sound else [*script, call.farewell])
        response.hangup()
    elif call.state == "ended":
        response.hangup()
    elif call.streaming:
        _connect(response, call, view)
    elif call.thinking_until:
        _say(response, call, settings, [phrases.HOLD_ON])
        response.redirect(_leg_url(call, settings, HOLD_PATH), method="POST")
    elif call.ending:  # The request that follows shows that the last words were heard.
        _say(response, call, settings, script)
        response.redirect(_leg_url(call, settings, GATHER_PATH), method="POST")
    else:
        _gather(response, call, view)
    return _reply(response)


def reject(reason: str) -> HttpReply:
    """Returns TwiML that rejects a call, which leaves the call unanswered and unbilled."""
    response = VoiceResponse()
    response.reject(reason=reason)
    return _reply(response)


def hang_up() -> HttpReply:
    """Returns TwiML that hangs up."""
    response = VoiceResponse()
    response.hangup()
    return _reply(response)


def stream_token(call: Call, settings: Settings) -> str:
    """Returns the token that admits a socket to this leg of this call."""
    return keyed_digest(settings, "stream", call.key, call.leg.nonce)


def listening_seconds(call: Call, settings: Settings) -> int:
    """Returns how long a `<Gather>` waits for input, which is shorter if one key is expected.

    Twilio has one timeout both for the first key and between keys.
    """
    return math.ceil(settings.key_pause_seconds * (1.5 if _expects_one_key(call) else 2))


def _connect(response: VoiceResponse, call: Call, view: Transaction) -> None:
    """Adds the `<Connect>` that opens the call's media stream or ConversationRelay socket."""
    settings = view.settings
    connect = response.connect(action=_leg_url(call, settings, RELAY_ENDED_PATH), method="POST")
    if call.is_media:
        stream = connect.stream(url=socket_url(webhook_url(settings, MEDIA_PATH)))
    else:
        stream = _relay(connect, call, view)
    stream.parameter(name="call", value=call.key)
    stream.parameter(name="token", value=stream_token(call, settings))


def _relay(connect: Connect, call: Call, view: Transaction) -> ConversationRelay:
    """Adds the `<ConversationRelay>`, which hears the call's language and speaks it and English."""
    settings, locale = view.settings, call_voices(call.language).locale
    provider, _, name = (_chosen_voice(call, settings) or "").partition(".")
    voice = {"tts_provider": provider.replace("Polly", "Amazon"), "voice": name} if name else {}
    relay = connect.conversation_relay(
        url=socket_url(settings.relay_url or webhook_url(settings, RELAY_PATH)),
        dtmf_detection=True,
        interruptible="any",
        partial_prompts=True,  # Or a long sentence would look like silence.
        report_input_during_agent_speech="any",
        hints=_hints(call, view),
        transcription_language=locale,
        tts_language=locale if is_english(call.language) else call_voices(ENGLISH).locale,
        **(voice if is_english(call.language) else {}),
    )
    if not is_english(call.language):
        relay.language(code=locale, **voice)
    return relay


def _gather(response: VoiceResponse, call: Call, view: Transaction) -> None:
    """Adds the TwiML that says the call's script and then listens for keys or speech."""
    settings = view.settings
    # Speech before the <Gather> cannot be cut short, so the next request proves it played.
    protected, rest = call.playback.split_script()
    _say(response, call, settings, (speech.text for speech in protected))
    if protected and any(mark.notices for mark in call.playback.marks):
        # Asks for that proof now, since a caller with their result is likely to hang up.
        response.redirect(_leg_url(call, settings, PLAYED_PATH), method="POST")
        return
    gather = response.gather(
        action=_leg_url(call, settings, GATHER_PATH),
        method="POST",
        action_on_empty_result=True,
        timeout=listening_seconds(call, settings),
        # In a menu `#` is a key like any other, and Twilio would swallow it as a terminator.
        finish_on_key="" if _expects_one_key(call) else "#",
        **_listening_for(call, view),
    )
    _say(gather, call, settings, (speech.text for speech in rest))


def _listening_for(call: Call, view: Transaction) -> dict[str, str | bool]:
    """Returns the `<Gather>` options that choose its input: keys alone, or keys and speech."""
    if call.trust is Trust.NONE or call.takes_only_keys:
        return {"input": "dtmf"}
    locale = call_voices(call.language).locale
    return {
        "input": "dtmf speech",
        "language": _GATHER_LOCALES.get(locale, locale),
        "speech_timeout": "auto",
        "profanity_filter": False,
        "hints": _hints(call, view),
    }


def _expects_one_key(call: Call) -> bool:
    """Returns whether the call waits for a single key, as in a menu, and not for a PIN."""
    return call.keypad.focus == "menu" or call.trust is Trust.NONE


def _hints(call: Call, view: Transaction) -> str:
    """Returns the comma-separated words that Twilio's speech recognition should expect."""
    return ",".join(expected_words(view, with_projects=call.caller.may_hear_briefing))


def _say(
    parent: VoiceResponse | Gather, call: Call, settings: Settings, texts: Iterable[str]
) -> None:
    """Adds `<Say>` verbs for the texts, split by language and to fit Twilio's limit on length."""
    chosen = _chosen_voice(call, settings)
    if chosen and chosen.startswith("ElevenLabs"):  # Only ConversationRelay has these.
        chosen = None
    for words, language in by_language(" ".join(filter(None, texts)), call.language):
        voice = chosen if chosen and language == call.language else call_voices(language).twilio
        for part in textwrap.wrap(words, _LONGEST_SAY):
            parent.say(part, voice=voice or None)


def _chosen_voice(call: Call, settings: Settings) -> str | None:
    """Returns the owner's choice of voice, if the call is in the language that it is for."""
    return settings.twilio_voice if call.language == settings.language else None


def _leg_url(call: Call, settings: Settings, path: str) -> str:
    """Returns a webhook URL that names the call and its current leg."""
    return webhook_url(settings, path, call=call.key, leg=call.leg.nonce)


def _reply(response: VoiceResponse) -> HttpReply:
    """Wraps TwiML in an HTTP reply."""
    return HttpReply(200, str(response), "text/xml")

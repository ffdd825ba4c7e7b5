"""Takes the styles off a command, verdict or secret, which is the same in bold or as code.

Words for an agent keep theirs, and so do struck-out words, which are never obeyed.
"""

import re
from dataclasses import replace
from functools import partial

from ringback_runtime.access.origin import Enclosure
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.chat.commands.table import is_command
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.phrases import read_courtesy
from ringback_runtime.chat.verdicts.parse import read_answer
from ringback_runtime.chat.words import as_number, is_marked
from ringback_runtime.tasks.slash_commands import command_in
from ringback_runtime.text.digits import could_be_a_pin
from ringback_runtime.text.styles import unstyled, with_secrets_bare

# As in "`/stop` hangs in our own bot", which is about a command and is not one.
_ABOUT_A_COMMAND = re.compile(r"`[/!][^`]*`\s*[^\s\d#]")


def without_needless_styles(dialogue: Dialogue, incoming: Incoming) -> Incoming:
    """Returns the message with as few styles taken off as let it be read as its sender saw it."""
    bare = partial(with_secrets_bare, redact=dialogue.tx.redact)
    enclosures = [Enclosure(kind=each.kind, text=bare(each.text)) for each in incoming.enclosures]
    return _as_command(replace(incoming, text=bare(incoming.text), enclosures=enclosures))


def _as_command(incoming: Incoming) -> Incoming:
    """Returns the message without the styles that keep it from being a command or a verdict."""
    text, plain = incoming.text, unstyled(incoming.text)
    if incoming.is_tap or plain == text or _ABOUT_A_COMMAND.match(text):
        return incoming
    answer = read_answer(plain)
    if could_be_a_pin(plain) or as_number(plain) or read_courtesy(plain):
        return replace(incoming, text=plain)
    if answer and (answer.looks_like_one or not answer.code):
        return replace(incoming, text=plain)
    # After a command's name may come words for the agent, but one word alone is an argument.
    for words in (1, 2, None) if len(plain.split()) > 2 else (None,):
        bare = replace(incoming, text=unstyled(text, words=words))
        if is_command(bare) or (is_marked(bare.text) and command_in(bare.text)):
            return bare
    return incoming

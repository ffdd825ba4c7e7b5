"""Has a conversation summarised. It is sent as a clipped transcript, since it may no longer fit."""

import json

from ringback_local.agents.builtin.api import Failed, Model
from ringback_local.agents.builtin.conversation import Conversation, Summarised, without_thinking
from ringback_local.agents.prompting import text_of
from ringback_local.agents.toolkit.text import clipped
from ringback_runtime.tasks.untrusted_text import untrusted

MOST_TOKENS = 150_000
"""The smallest context of a current model is 200,000, which must also hold a reply."""

_LONGEST_RESULT = 4000
_LONGEST_TRANSCRIPT = 300_000


async def summary_of(conversation: Conversation, model: Model) -> Summarised:
    lines = []
    for message in conversation.messages:
        for block in without_thinking(message["content"]):
            line = json.dumps({"role": message["role"], **block}, ensure_ascii=False)
            lines.append(line if block["type"] == "text" else clipped(line, _LONGEST_RESULT))
    transcript = untrusted(clipped("\n".join(lines), _LONGEST_TRANSCRIPT), kind="conversation")
    request = {"role": "user", "content": f"{transcript}\n\nWrite the notes."}
    reply = await model.reply(text_of("builtin_summary"), [request], tools=[])
    if not reply.text:
        raise Failed("the model gave no summary of its long conversation")
    return Summarised(text=reply.text)

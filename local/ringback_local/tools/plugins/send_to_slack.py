"""A plugin that posts to Slack through an incoming webhook, which is tied to one channel."""

import html
from typing import Any

from ringback_local.tools import tool
from ringback_local.tools.plugins.schema import Slack
from ringback_runtime.channels.http import request
from ringback_runtime.errors import RingbackError


@tool
def send_to_slack(settings: dict[str, Any], text: str) -> str:
    """Posts a message to the owner's Slack channel, in the words that they gave."""
    if not text:
        raise RingbackError("there is nothing to send")
    address = Slack.model_validate(settings).webhook_url.get_secret_value()
    # Escaped, it can hold no mention and no disguised link.
    plain = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    reply = request("POST", address, json={"text": html.escape(text, quote=False), **plain})
    if reply.status_code != 200:
        raise RingbackError(f"Slack answered {reply.status_code}: {reply.text[:100]}")
    return f"Sent to Slack: {text}"

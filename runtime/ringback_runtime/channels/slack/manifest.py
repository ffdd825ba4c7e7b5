"""Builds the manifest from which Slack creates Ringback's app."""

from typing import Any

SCOPES = (
    "app_mentions:read",
    "channels:history",
    "chat:write",
    "commands",
    "files:read",
    "files:write",
    "groups:history",
    "im:history",
    "mpim:history",
    "reactions:write",
)
_EVENTS = ("app_mention", "message.channels", "message.groups", "message.im", "message.mpim")


def manifest(request_url: str | None) -> dict[str, Any]:
    """Returns the app's manifest: for the Events API at `request_url`, or else for Socket Mode."""
    address = {"request_url": request_url} if request_url else {}
    command = {
        "command": "/ringback",
        "description": "Steer your coding agents",
        "usage_hint": "status, tasks, new, stop or help",
        "should_escape": True,  # Its text then has the same form as a message's.
        **({"url": request_url} if request_url else {}),
    }
    return {
        "display_information": {
            "name": "Ringback",
            "description": "Steers the coding agents on your own machine.",
        },
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": "ringback", "always_online": True},
            "slash_commands": [command],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {**address, "bot_events": list(_EVENTS)},
            "interactivity": {"is_enabled": True, **address},
            "socket_mode_enabled": not request_url,
            "token_rotation_enabled": False,
        },
    }

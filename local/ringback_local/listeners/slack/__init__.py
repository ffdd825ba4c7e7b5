"""Receives Slack's events over Socket Mode."""

from ringback_local.listeners.slack.listener import introduce, listen

__all__ = ["introduce", "listen"]

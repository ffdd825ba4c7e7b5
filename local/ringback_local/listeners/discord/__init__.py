"""Receives Discord's events, over its Gateway or by webhook."""

from ringback_local.listeners.discord.listener import introduce, listen

__all__ = ["introduce", "listen"]

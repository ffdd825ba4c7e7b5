"""Turns Twilio's webhooks and ConversationRelay frames into events on a call."""

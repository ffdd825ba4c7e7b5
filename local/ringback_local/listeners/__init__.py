"""Holds connections open to chat providers, and delivers the same events that webhooks bring."""

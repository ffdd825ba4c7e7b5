"""Delivers notices to the owner, as chat messages, text messages and phone calls."""

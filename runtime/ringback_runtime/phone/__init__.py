"""Runs the conversation on a phone call: what Ringback hears, says and offers on the keypad."""

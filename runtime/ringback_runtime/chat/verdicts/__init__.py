"""Reads a yes or no to an approval from a chat message, and applies it."""

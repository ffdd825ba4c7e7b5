"""Keeps what Ringback knows of the owner from one conversation to the next."""

"""Holds the client and the prompts for the voice model."""

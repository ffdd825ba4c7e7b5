"""Defines the owner's settings, and reads and writes the owner-only files that hold them."""

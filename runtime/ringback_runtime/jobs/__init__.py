"""Hands short pieces of work, such as a diff or a restart, to one of the owner's machines."""

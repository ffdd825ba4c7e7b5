"""The `workspace` commands."""

"""The `setup` command, which asks for whatever is missing."""

"""Short pieces of work, such as a diff or a restart, that only an owner's machine can do."""

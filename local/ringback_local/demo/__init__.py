"""The `demo` command, which shows a whole task from start to finish with no account or key."""

"""The `demo` command, which acts out a whole task with no account or key."""

"""The `doctor` command, which checks that everything works."""

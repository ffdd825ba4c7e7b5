"""A project's tests and health, measured with its own tools."""

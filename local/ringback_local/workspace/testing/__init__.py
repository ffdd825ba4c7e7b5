"""Runs a project's tests and measures its health, with the project's own tools."""

"""Keeps the tasks that the owner wants repeated, and starts each when it is due."""

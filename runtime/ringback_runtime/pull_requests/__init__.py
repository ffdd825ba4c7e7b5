"""Follows a task's pull request until it is green or stuck, and merges it when asked."""

"""Finds out whether a task's tests show anything, and whether the owner's still pass as written."""

"""Runs Claude Code: `launch` prepares a run in the worker, and `driver` carries it out."""

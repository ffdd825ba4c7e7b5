"""Runs Codex: `launch` prepares a run in the worker, and `driver` carries it out."""

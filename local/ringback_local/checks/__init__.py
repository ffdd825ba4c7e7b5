"""Proposes a project's check command, runs it, and reads its output."""

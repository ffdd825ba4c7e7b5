"""Builds and runs the sandbox that confines the commands of every agent and of the check."""

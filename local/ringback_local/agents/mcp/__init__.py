"""Runs the owner's MCP servers for a task, and puts each use of one to the policy."""

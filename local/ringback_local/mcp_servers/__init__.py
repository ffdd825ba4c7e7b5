"""Finds the MCP servers that the owner has set up, and works out where each may run."""

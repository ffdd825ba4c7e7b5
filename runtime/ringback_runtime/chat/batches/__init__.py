"""Gathers a burst of chat messages and their files into one request to an agent."""

"""Provides Ringback's own tools to an agent that has none, or none that the policy can govern."""

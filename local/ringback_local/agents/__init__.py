"""Runs coding agents, each from a driver process that talks to the worker through `protocol`."""

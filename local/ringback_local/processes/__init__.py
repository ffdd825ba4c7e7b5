"""Starts, waits for and ends other processes. It imports nothing else of Ringback's."""

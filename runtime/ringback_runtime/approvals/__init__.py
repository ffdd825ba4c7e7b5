"""Puts agents' requests to the owner, and applies the verdicts that settle them."""

"""Looks for secrets, personal data and injected instructions."""

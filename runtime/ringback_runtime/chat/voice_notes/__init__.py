"""Turns voice notes into text, and holds later messages back until that is done."""

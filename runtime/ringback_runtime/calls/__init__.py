"""Stores the state and transcript of each phone call, and limits how many are in progress."""

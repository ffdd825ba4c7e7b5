"""Stores descriptions of the owner's tools and skills. Only a machine has their files."""

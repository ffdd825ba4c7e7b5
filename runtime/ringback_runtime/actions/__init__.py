"""Declares each thing that the owner can ask Ringback to do, behind one permission check."""

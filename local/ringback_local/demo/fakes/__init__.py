"""Loopback stand-ins for outside services, shared by the demo, the tests and the bench."""

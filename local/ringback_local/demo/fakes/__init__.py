"""Fake outside services on loopback, with as much as the demo needs. The tests extend them."""

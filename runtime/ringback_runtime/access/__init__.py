"""Decides who may use Ringback: trust levels, paired senders, and limits on guessing the PIN."""

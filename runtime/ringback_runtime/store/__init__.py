"""The store's small interface, and the typed transactions and timers that are built on it."""

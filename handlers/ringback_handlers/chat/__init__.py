"""The chat webhooks. Each proves where a request came from, and passes its event to `receive`."""

"""The chat logic that every provider shares: access checks, commands, verdicts and batching."""

"""Has the voice model read the chat messages that may be about Ringback's own tasks."""

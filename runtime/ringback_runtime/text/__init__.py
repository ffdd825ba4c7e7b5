"""Works on text: finds digits, hides secrets, prepares speech and chat messages, and logs."""

"""The commands that can be typed in a chat, with one module for each feature."""

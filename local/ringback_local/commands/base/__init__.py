"""What the commands share: their decorator, their prompts and their way to the actions."""

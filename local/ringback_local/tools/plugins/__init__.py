"""The tools that ship with Ringback. Each is loaded and run like one of the owner's own."""

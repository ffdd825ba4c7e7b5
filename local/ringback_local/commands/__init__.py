"""The `ringback` command line. A slow import is made inside the command that needs it."""

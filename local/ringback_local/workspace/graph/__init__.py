"""The import graph: which files import which, and what each defines and calls."""

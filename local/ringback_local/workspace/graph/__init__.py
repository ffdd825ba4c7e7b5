"""Which files import which, and what each defines and calls."""

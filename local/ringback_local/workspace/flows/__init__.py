"""A flow is a piece of work, which is complete only when all that was asked has been checked."""

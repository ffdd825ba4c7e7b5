"""The one sandbox, in which the commands of every agent and of the check run."""

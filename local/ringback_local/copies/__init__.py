"""Makes the copy of a project in which a task works, and connects it to git remotes and GitHub."""

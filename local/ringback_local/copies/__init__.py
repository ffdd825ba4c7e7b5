"""The copy of a project in which a task works, and the ways out of it to git and GitHub."""

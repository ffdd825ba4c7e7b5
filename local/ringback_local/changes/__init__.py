"""Records what a task changed in a project, and shows, applies, keeps or undoes it."""

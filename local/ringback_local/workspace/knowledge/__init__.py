"""What people have written down about a project: its memory, wiki, rules and skills."""

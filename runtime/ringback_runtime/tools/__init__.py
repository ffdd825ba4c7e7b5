"""The owner's own tools and skills, as handlers know them. Only a machine has their files."""

"""The commands that set up a home and check it."""

"""Keeps the pages on the people, projects and places that recur in the notes up to date."""

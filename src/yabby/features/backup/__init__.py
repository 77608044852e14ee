"""Backing a home up as one file, and restoring it."""

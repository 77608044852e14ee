"""The commands that start, inspect and stop the gateway."""

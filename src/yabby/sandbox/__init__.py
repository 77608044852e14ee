"""Runs shell commands: the system read-only, the workspace writable, and nothing else.

The supervisor imports this package for every command, so it imports nothing itself.
"""

"""Imports accounts in chat apps. What differs between the apps is in `apps`, and the other modules hold the logic."""

"""Lets the agent read yabby's own manual: the `manual` tool, and the search behind it."""

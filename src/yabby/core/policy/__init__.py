"""Decides whether a tool call or a change to a file is allowed, is refused, or needs the owner's approval."""

"""Installs the extras, from a terminal or a chat."""

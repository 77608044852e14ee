"""Brings other agents' homes over."""

"""Imports the homes of other agent programs."""

"""Judges what the browser's pages send, and keeps them away from private addresses."""

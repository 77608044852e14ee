"""Recognises keys and passwords in a message, so that they can be taken out before any model reads it."""

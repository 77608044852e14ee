"""Puts a session's work on hold when its owner writes, until it is known whether they want it to go on."""

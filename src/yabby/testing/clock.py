"""Time that passes only when it is told to."""

"""Pure functions from a journal to a model's request."""

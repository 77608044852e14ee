"""Pure functions of a journal: what state a conversation is in, and what to do next."""

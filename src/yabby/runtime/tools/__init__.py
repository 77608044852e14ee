"""Which tools there are, and which of them an agent has."""

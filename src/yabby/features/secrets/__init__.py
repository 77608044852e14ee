"""Keys that the agent can use and never sees: asking the owner for one, and keeping it under a name or for a site."""

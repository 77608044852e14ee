"""The catalog of all tools, and the toolbox of one agent."""

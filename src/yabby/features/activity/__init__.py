"""The Activity page: what waits for the owner, what the agents have done, and what they are allowed."""

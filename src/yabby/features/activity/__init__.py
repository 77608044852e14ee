"""The Activity page, which shows what waits for the owner, what the agents have done, and what they may do."""

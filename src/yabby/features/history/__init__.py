"""Past conversations, as the agent's tools and `yabby sessions` show them."""

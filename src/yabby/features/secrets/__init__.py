"""`yabby secrets`: keys that the agent can use and never see."""

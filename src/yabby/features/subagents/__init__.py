"""Sub-agents: starting them, collecting their answers, and passing on their approval cards."""

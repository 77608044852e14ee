"""The agent's own tools: scripts in the workspace's `tools` folder."""

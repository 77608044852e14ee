"""The agent's own tools: scripts in the workspace's `tools/`."""

from yabby.tools.scripts.tool import Script, scripts_in

__all__ = ["Script", "scripts_in"]

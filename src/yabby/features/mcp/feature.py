"""Registers the mcp feature."""

from yabby.features.feature import Feature
from yabby.features.mcp.section import McpSettings
from yabby.features.mcp.service import McpServers
from yabby.features.mcp.source import McpSource

FEATURE = Feature(services=[McpServers], private_turn_services=[McpSource, McpSettings])

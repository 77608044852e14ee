"""Registers the scripts feature."""

from yabby.features.feature import Feature
from yabby.features.scripts.source import ScriptSource
from yabby.features.scripts.tool import SaveTool

FEATURE = Feature(tools=[SaveTool], private_turn_services=[ScriptSource])

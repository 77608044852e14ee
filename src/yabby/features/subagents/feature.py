"""Registers the subagents feature."""

from yabby.features.feature import Feature
from yabby.features.subagents.supervisor import SubagentSupervisor
from yabby.features.subagents.tool import SessionsSpawn

FEATURE = Feature(tools=[SessionsSpawn], session_services=[SubagentSupervisor])

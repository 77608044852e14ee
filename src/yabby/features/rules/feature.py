"""Registers the rules feature."""

from yabby.features.feature import Feature
from yabby.features.rules.chat_commands import RULE_COMMAND, RULES_COMMAND
from yabby.features.rules.tool import AddRule

FEATURE = Feature(tools=[AddRule], chat_commands=[RULE_COMMAND, RULES_COMMAND])

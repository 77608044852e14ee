"""Registers the mcp feature."""

from yabby.features.feature import Feature
from yabby.features.mcp.classes import ClassProposals
from yabby.features.mcp.question_tool import OpenQuestions
from yabby.features.mcp.section import McpSettings
from yabby.features.mcp.server_tool import ServerRequests
from yabby.features.mcp.service import McpServers
from yabby.features.mcp.sign_in import SIGN_IN_COMMAND, SignInLinks
from yabby.features.mcp.source import McpSource

FEATURE = Feature(
    chat_commands=[SIGN_IN_COMMAND],
    services=[McpServers, ClassProposals],
    session_services=[OpenQuestions, SignInLinks],
    private_turn_services=[McpSource, McpSettings, ServerRequests],
)

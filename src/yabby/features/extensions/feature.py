"""Registers the extensions feature."""

from yabby.features.extensions.embeddings import ExtensionEmbeddings
from yabby.features.extensions.session_extensions import SessionExtensions
from yabby.features.extensions.tool_name_check import ToolNameCheck
from yabby.features.feature import Feature

FEATURE = Feature(services=[ExtensionEmbeddings, ToolNameCheck], private_turn_services=[SessionExtensions])

"""Registers the extensions feature."""

from yabby.features.extensions.matching import DescriptionEmbeddings
from yabby.features.extensions.session_extensions import SessionExtensions
from yabby.features.extensions.tool_name_check import ToolNameCheck
from yabby.features.feature import Feature

FEATURE = Feature(services=[DescriptionEmbeddings, ToolNameCheck], private_turn_services=[SessionExtensions])

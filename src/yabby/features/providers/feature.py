"""Registers the providers feature."""

from yabby.features.feature import Feature
from yabby.features.providers.chat_commands import MODEL_COMMAND
from yabby.features.providers.embedded_notice import EmbeddedModelNotice

FEATURE = Feature(chat_commands=[MODEL_COMMAND], session_services=[EmbeddedModelNotice])

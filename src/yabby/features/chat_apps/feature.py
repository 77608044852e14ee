"""Registers the chat_apps feature."""

from yabby.features.chat_apps.removal import ChatAppRemoval
from yabby.features.chat_apps.section import ChatAppSettings
from yabby.features.feature import Feature

FEATURE = Feature(services=[ChatAppRemoval], private_turn_services=[ChatAppSettings])

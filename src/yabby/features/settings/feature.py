"""Registers the settings feature."""

from yabby.features.feature import Feature
from yabby.features.settings.editor import SettingsEditor
from yabby.features.settings.gateway_section import GatewaySettings
from yabby.features.settings.tool import SettingsTool

FEATURE = Feature(tools=[SettingsTool], private_turn_services=[SettingsEditor, GatewaySettings])

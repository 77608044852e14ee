"""Registers the install feature."""

from yabby.features.feature import Feature
from yabby.features.install.service import PartInstaller
from yabby.features.install.tool import InstallPart

FEATURE = Feature(tools=[InstallPart], services=[PartInstaller])

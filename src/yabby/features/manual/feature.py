"""Registers the manual feature."""

from yabby.features.feature import Feature
from yabby.features.manual.tool import ReadManual

FEATURE = Feature(tools=[ReadManual])

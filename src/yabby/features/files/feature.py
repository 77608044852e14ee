"""Registers the files feature."""

from yabby.features.feature import Feature
from yabby.features.files.edit import Edit
from yabby.features.files.read import Read
from yabby.features.files.write import Write

FEATURE = Feature(tools=[Read, Write, Edit])

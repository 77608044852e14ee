"""Registers the pairing feature."""

from yabby.features.feature import Feature
from yabby.features.pairing.service import PairingService

FEATURE = Feature(services=[PairingService])

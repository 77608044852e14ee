"""Brings an OpenClaw home over."""

from yabby.importers.openclaw.move import bring_over

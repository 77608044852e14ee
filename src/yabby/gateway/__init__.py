"""The resident process: channels and HTTP in, turns side by side, letters out."""

from yabby.gateway.gateway import Gateway

__all__ = ["Gateway"]

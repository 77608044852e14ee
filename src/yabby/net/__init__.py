"""The network, as the agent may use it. Libraries are imported by the first request."""

from yabby.net.addresses import Addresses, NetError

__all__ = ["Addresses", "NetError"]

"""Stand-ins for people who test tools, channels and front ends: a scripted model, a chat app and a clock."""

from yabby.testing.channel import FakeChannel
from yabby.testing.clock import FakeClock
from yabby.testing.model import ScriptedModel, call, calls, fails, says

__all__ = ["FakeChannel", "FakeClock", "ScriptedModel", "call", "calls", "fails", "says"]

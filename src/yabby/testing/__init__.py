"""Stand-ins for people who test tools and front ends: a scripted model and a clock."""

from yabby.testing.clock import FakeClock
from yabby.testing.model import ScriptedModel, call, calls, fails, says

__all__ = ["FakeClock", "ScriptedModel", "call", "calls", "fails", "says"]

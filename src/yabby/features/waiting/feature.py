"""Registers the waiting feature."""

from yabby.features.feature import Feature
from yabby.features.waiting.listening import Follow, Listening
from yabby.features.waiting.tool import Wait
from yabby.features.waiting.wake_scheduler import WakeScheduler, WakeTimers

FEATURE = Feature(tools=[Wait], requests=[Follow], services=[WakeTimers], session_services=[WakeScheduler, Listening])

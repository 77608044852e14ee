"""The loop, and what it needs to build prompts and call tools."""

from yabby.runtime.agent import Agent
from yabby.runtime.loop import Loop
from yabby.runtime.observer import TurnObserver
from yabby.runtime.tools.toolbox import Toolbox

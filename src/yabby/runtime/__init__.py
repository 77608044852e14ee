"""The loop, and what it needs to build prompts and call tools."""

from yabby.runtime.agent import Agent
from yabby.runtime.loop import Loop
from yabby.runtime.toolbox import Toolbox
from yabby.runtime.watcher import Watcher

__all__ = ["Agent", "Loop", "Toolbox", "Watcher"]

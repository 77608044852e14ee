"""Settings, wiring and the home's lock: what every way in builds on."""

from yabby.app.app import App
from yabby.app.home import Home
from yabby.app.session import Session
from yabby.app.turn import TurnResult

__all__ = ["App", "Home", "Session", "TurnResult"]

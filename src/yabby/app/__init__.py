"""Settings, wiring and the home's lock: what every way in builds on."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from yabby.app.home import Home

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.result import TurnResult
    from yabby.app.session import Session

__all__ = ["App", "Home", "Session", "TurnResult"]

_MODULES = {"App": "app", "Session": "session", "TurnResult": "result"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """These load the whole runtime, which a command that only talks to the gateway does without."""
        if name in _MODULES:
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        if name.isidentifier() and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *_MODULES]

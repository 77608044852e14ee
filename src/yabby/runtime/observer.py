"""How a front end follows a turn."""

from yabby.core.events import Event
from yabby.core.notices import Notice


class TurnObserver:
    """Override what you want to show."""

    @property
    def is_connected(self) -> bool:
        """False once nobody sees what it is told."""
        return True

    def event(self, event: Event) -> None:
        """`event` has been committed."""

    def text(self, delta: str) -> None:
        """More of a reply that is still streaming. It is void if `ModelFailed` follows."""

    def progress(self, task: str, done: int, total: int) -> None:
        """A download or the like has got this far."""


SUB_AGENTS = Notice("Sub-agents")
"""The one task whose progress stays in view when it is complete."""

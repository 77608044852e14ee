"""`TurnObserver`: the interface through which a front end follows a turn."""

from yabby.core.events import Event
from yabby.core.notices import Notice


class TurnObserver:
    """An observer that shows nothing. Override the methods for what you want to show."""

    @property
    def is_connected(self) -> bool:
        """Whether anybody still sees what this observer is told."""
        return True

    def event(self, event: Event) -> None:
        """Show an event that has been committed."""

    def text(self, delta: str) -> None:
        """Show more of a reply that is still streaming. The text is void if `ModelFailed` follows."""

    def progress(self, task: str, done: int, total: int) -> None:
        """Show the progress of a download or a similar task."""


class SilentListener(TurnObserver):
    """A model's listener that shows nothing, for a call that nobody watches."""

    def notice(self, text: str) -> None:
        pass


SUB_AGENTS = Notice("Sub-agents")
"""The one task whose progress stays in view when it is complete."""

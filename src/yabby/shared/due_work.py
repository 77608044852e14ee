"""`DueWork`: the base class of services that the gateway's timer calls, to run work that is due and to clean up."""

from datetime import datetime


class DueWork:
    """Subclass this in a service, and override what you need.

    The gateway calls each method from its timer. Work out what is left to do from the database, so that a method can be
    called at any time, and a restart needs no code of its own.
    """

    def start(self) -> None:
        """Called once, when the gateway starts."""

    def settings_changed(self) -> None:
        """Called at the first tick, when the settings have changed, and when the clock has been set back."""

    def retry(self) -> None:
        """Take up work that a crash, a halt or a full disk has left undone. Called at most every few seconds."""

    def run_due(self) -> None:
        """Do or start whatever is due now."""

    def next_time(self, after: datetime) -> datetime | None:
        """Return when `run_due` should next be called."""
        return None

    def tidy(self) -> None:
        """Delete what is no longer needed. Called at most every few minutes."""

"""The gateway's helpers for background work."""

from yabby.app.tasks import Tasks, wait_for

__all__ = ["Tasks", "pause_after", "wait_for"]


def pause_after(failures: int) -> float:
    """Seconds to wait. It grows slowly, since most faults pass within seconds and somebody is waiting."""
    return min(30.0, 0.25 * 1.3 ** min(failures, 50))

"""Freezes the processes of one command with SIGSTOP, and lets them go on."""

import os
import signal
from contextlib import suppress

_MAX_PASSES = 20


def suspend_tree(root: int) -> list[int]:
    """Stop every process below `root`, and return their ids, parents first.

    The root, which is bubblewrap or the supervisor, keeps running, so that it can still end them all. A process may
    fork just before it is stopped, so the tree is read again until it has no new member.
    """
    import psutil

    seen, stopped = set[int](), list[int]()
    with suppress(psutil.Error):
        for _ in range(_MAX_PASSES):
            if not (new := [each for each in psutil.Process(root).children(recursive=True) if each.pid not in seen]):
                break
            for each in new:
                seen.add(each.pid)
                with suppress(psutil.Error):
                    each.suspend()
                    stopped.append(each.pid)
    return stopped


def resume_tree(stopped: list[int]) -> None:
    """Let the processes go on, children first, so that no shell sees that a child of its had stopped."""
    for pid in reversed(stopped):
        with suppress(OSError):
            os.kill(pid, signal.SIGCONT)

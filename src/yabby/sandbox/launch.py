"""The command line and the descriptors that start one command in a sandbox."""

import json
import os
import sys
from array import array
from enum import StrEnum
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Self

from yabby.sandbox import bubblewrap, landlock
from yabby.sandbox.blocked import BlockedLog
from yabby.sandbox.view import View

# Without site-packages, Python starts in a few milliseconds.
_SUPERVISOR = f"""import sys; sys.path.append({str(Path(__file__).parents[2])!r})
from yabby.sandbox.supervisor import main; sys.exit(main())"""


class Kind(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    NONE = "none"


@cache
def _lifeline() -> int:
    """The reading end of a pipe that is never written to, and closes when this process ends."""
    return os.pipe()[0]


@cache
def _names_lock() -> int:
    """What the brokers of all commands lock while they check a file's name and act on it."""
    return os.memfd_create("names")


class Launch:
    """Start `line` within a `with` block. After that, closing `blocked` is up to the caller."""

    def __init__(
        self,
        kind: Kind,
        view: View,
        command: list[str],
        temporary: list[Path],
        proxy: int | None,
        protected: frozenset[tuple[int, int]],
    ) -> None:
        """`temporary` has those of the view's writable folders that are deleted when the command ends."""
        self.line, self.folder = command, view.workspace
        self.descriptors: list[int] = []
        self.blocked: BlockedLog | None = None
        self._own: list[int] = []
        if kind is Kind.BUBBLEWRAP:
            self.line, self.folder = bubblewrap.command_line(view, command), Path("/")
            if not proxy and not protected:
                return
        spec = {
            "lifeline": _lifeline(),
            "lasting": [str(each) for each in view.writable if each not in temporary],
            "temporary": list(map(str, temporary)),
            "landlock": _landlock(view) if kind is Kind.LANDLOCK else None,
            "proxy": None if kind is Kind.NONE else proxy,
            "protection": self._protection(protected) if protected else None,
        }
        self.descriptors.append(_lifeline())
        self.line = [sys.executable, "-I", "-S", "-c", _SUPERVISOR, json.dumps(spec), *self.line]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for descriptor in self._own:
            os.close(descriptor)
        if error and self.blocked:
            self.blocked.close()

    def _protection(self, protected: frozenset[tuple[int, int]]) -> dict[str, int]:
        self.blocked = BlockedLog()
        entries = self._file_with(array("Q", chain.from_iterable(protected)).tobytes())
        descriptors = {"entries": entries, "log": self.blocked.descriptor, "lock": _names_lock()}
        self.descriptors += descriptors.values()
        return descriptors

    def _file_with(self, content: bytes) -> int:
        self._own.append(descriptor := os.memfd_create("yabby"))
        os.pwrite(descriptor, content, 0)
        return descriptor


def _landlock(view: View) -> dict[str, object]:
    readable, hidden = list(map(str, [*view.readable, *view.shown])), list(map(str, view.hidden))
    return {"version": landlock.abi(), "readable": readable, "hidden": hidden}

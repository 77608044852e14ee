"""Records which tool calls are running in each folder, and attributes each file change to one or more of them."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from secrets import token_hex

from yabby.core.changes import Change
from yabby.core.protocols import Clock
from yabby.core.values import FILES, Action
from yabby.store.snapshots.store import Snapshots, Watch
from yabby.workspace.disk import is_running

# A stored watch names its process, so these belong to the process: two `App`s in it must see each other's watches.
_is_running: dict[str, Callable[[], object]] = {}
"""A function for each of this process's watches that tells whether its command still runs."""
_calls: dict[str, Action] = {}
"""The action of each watch whose call is under way."""


class Watches:
    """The marks on folders in which something may be running. Call the methods that write inside a transaction."""

    def __init__(self, snapshots: Snapshots, clock: Clock) -> None:
        self._snapshots, self._clock = snapshots, clock

    def on(self, root: str) -> list[Watch]:
        return [each for each in self._snapshots.watches() if each.root == root]

    def add(self, roots: Iterable[str], change_set: int, lasts: Callable[[], object]) -> list[str]:
        """Watch the folders, and return the tokens. `lasts` tells whether the command is still running."""
        watches = [Watch(token_hex(8), os.getpid(), root, change_set) for root in roots]
        for each in watches:
            self._snapshots.watch(each)
            _is_running[each.token] = lasts
        return [each.token for each in watches]

    def remove(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            self._snapshots.unwatch(token)
            _is_running.pop(token, None)

    def begin_call(self, tokens: Iterable[str], action: Action) -> None:
        _calls.update(dict.fromkeys(tokens, action))

    def end_call(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            del _calls[token]
            _is_running[token] = lambda: False

    def has_call(self, root: str) -> bool:
        """Whether a call is under way in the folder. That call reviews the changes when it ends."""
        return any(each.token in _calls for each in self.on(root))

    def has_ended(self, watch: Watch) -> bool:
        if watch.pid != os.getpid():
            return not is_running(watch.pid)
        return not _is_running.get(watch.token, lambda: False)()

    def attribute(
        self, changes: Sequence[Change], change_set: int, action: Action | None = None
    ) -> dict[tuple[str, str], list[int]]:
        """Record each change for the call that made it: one of those under way, or `action`, which has just ended.

        When several sessions work in one folder at once, the disk does not tell whose change is whose. A file tool
        gets its target, and commands get the files that they name. Anything else goes to every command, so that
        each one's rules judge it and undoing any of them covers it.
        Returns the change sets that got each root and path.
        """
        under_way = [(each, call) for each in self._snapshots.watches() if (call := _calls.get(each.token))]
        agent_of = cache(lambda key: self._snapshots.change_set(key).agent)
        shared: dict[tuple[str, str], list[int]] = {}
        by_set: dict[int, list[Change]] = {}
        for change in changes:
            calls = {each.change_set: call for each, call in under_way if each.root == change.root}
            calls |= {change_set: action} if action else {}
            # A command may name a file only to read it. That must not shield the file from another agent's rules.
            is_contested = change.before and len(calls) > 1 and len(set(map(agent_of, calls))) > 1
            candidates = {key: x for key, x in calls.items() if x.account == FILES or not is_contested}
            naming = [key for key, each in candidates.items() if len(calls) == 1 or _is_named(change, each)]
            commands = [key for key, each in calls.items() if each.account != FILES]
            shared[change.root, change.path] = owners = naming or commands or [change_set]
            for owner in owners:
                by_set.setdefault(owner, []).append(change)
        for owner, group in by_set.items():
            self._snapshots.record(owner, group, self._clock.now())
        return shared


def _is_named(change: Change, action: Action) -> bool:
    return any(path == change.path for path, *_ in action.rewrites) or mentions(action.target, change.path)


def mentions(text: str, path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in text and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text))

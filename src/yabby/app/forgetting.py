"""`yabby memory forget`: erases a phrase from every place that yabby has put it, for all agents."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from yabby.app import wiring
from yabby.core.changes import some
from yabby.core.erasing import Eraser
from yabby.core.events import Forgot
from yabby.memory.terms import fold
from yabby.workspace.disk import read_file, replace_file
from yabby.workspace.folder import is_note

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.turn import Turn


@dataclass
class Forgotten:
    files: list[str] = field(default_factory=list)
    """Notes and self files, which lose the lines that have it."""
    events: int = 0
    copies: int = 0
    """Of files, kept for undo."""
    rules: int = 0
    left: list[str] = field(default_factory=list)
    """Other files that have it, which are the owner's to change."""

    @property
    def is_empty(self) -> bool:
        return not (self.files or self.events or self.copies or self.rules)

    def lines(self, dry_run: bool) -> list[str]:
        counts = {"events in conversations": self.events, "copies kept for undo": self.copies, "rules": self.rules}
        places = [f"  {each}" for each in self.files] + [
            f"  {name}: {count:,}" for name, count in counts.items() if count
        ]
        first = (
            "yabby has these words nowhere."
            if self.is_empty
            else "It would be erased from:"
            if dry_run
            else "Erased from:"
        )
        return [
            first,
            *places,
            *([f"These files have it too, and are left as they are: {some(self.left, 20)}"] if self.left else []),
        ]


async def forget(turn: "Turn", phrase: str, dry_run: bool) -> Forgotten:
    app, eraser = turn.app, Eraser(phrase, fold)
    erasure, found = app.store.erasure(eraser), Forgotten()
    events = await asyncio.to_thread(erasure.events)
    places = {(each.agent, each.key) for each in events}
    if not dry_run and (under_way := places & {*app.store.unfinished_sessions(), *app.store.sessions_that_asked()}):
        for agent, key in [each for each in under_way if each[0] in app.config.agents]:  # or they would write it again
            await (turn.stop() if (session := app.session(key, agent)) is turn.session else session.stop())
    found.events, found.rules = len(events), len(erasure.rules())
    keepers = [wiring.build_keeper(app, agent, turn.session.journal.key) for agent in app.config.agents]
    shelves = {agent: app.library.shelf(agent) for agent in app.config.agents}

    def in_files() -> None:
        snapshots, notes = app.snapshots, dict[tuple[str, str], int]()
        for keeper in keepers:
            keeper.catch_up(quietly=True)
        having, spared = snapshots.having(eraser), set()
        own = {keeper.history.key(keeper.workspace.root): keeper.approved.self_test() for keeper in keepers}
        for root, path, node in snapshots.present(having):
            is_ours = root in own and (is_note(path) or own[root](path)) and path.lower().endswith((".md", ".txt"))
            if is_ours:
                notes[root, path] = node.mode
            else:
                found.left.append(str(app.home.root / root / path))
                spared.add(node.content)
        found.files, found.copies = sorted(str(app.home.root.joinpath(*each)) for each in notes), len(having - spared)
        for shelf in shelves.values():
            for outside in filter(Path.is_absolute, map(Path, shelf.stamps())):
                with suppress(OSError):
                    found.left += [str(outside)] * eraser.is_in(read_file(outside, 100).decode(errors="replace"))
        found.left = sorted(set(found.left))
        if not dry_run:
            snapshots.erase(eraser, having, spared, set(notes))
            for place, mode in notes.items():
                real = app.home.root.joinpath(*place)
                replace_file(real, eraser.file(read_file(real, 100)), mode)
            for keeper in keepers:
                keeper.catch_up(quietly=True)
            snapshots.compress()

    await app.clerk.do(in_files)
    if not dry_run:
        erasure.apply(events := await asyncio.to_thread(erasure.events))  # again, since sessions have gone on
        _finish(app, {(each.agent, each.key) for each in events}, eraser)
        erasure.compress()
        await _purge_indexes(app)
    return found


def _finish(app: "App", sessions: set[tuple[str, str]], eraser: Eraser) -> None:
    for agent, key in sessions:
        journal = session.journal if (session := app.open_session(agent, key)) else app.store.journal(agent, key)
        journal.refresh()
        journal.append(app.clock.now(), Forgot())
    for path in [app.home.root / "chat-history", *app.home.root.glob("*.log*")]:
        with suppress(FileNotFoundError):
            if (kept := eraser.file(data := path.read_bytes())) != data:
                path.write_bytes(kept)  # in place, since a log may be open
    app.store.audit.note("", "forget some words")


async def _purge_indexes(app: "App") -> None:
    for agent in app.config.agents:
        if app.library.path(agent).exists():
            await app.library.finder(agent).purge(app.library.shelf(agent))
    wanted = tuple(app.library.path(agent).name for agent in app.config.agents)
    for path in [each for each in app.home.index.glob("*.db*") if not each.name.startswith(wanted)]:
        path.unlink()

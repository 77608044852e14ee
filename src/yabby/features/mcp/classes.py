"""Proposes classes for a server's tools from its annotations. Only the owner's yes makes them count."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

from yabby.config.schema import McpTable
from yabby.core.text import compact_json, matches_any
from yabby.core.values import Call, Effect, ToolSpec
from yabby.features.mcp.address import McpAddress
from yabby.features.mcp.connections import McpConnection
from yabby.features.mcp.listing import McpListing, ToolHints
from yabby.store.journal import Journal
from yabby.store.store import Store

CLASSES = (Effect.LOOK, Effect.UNDOABLE, Effect.REACH_OUT, Effect.IRREVERSIBLE)

_PLAIN_NAME = re.compile(r"[\w.-]{1,64}", re.A)
"""A class is a list of patterns, so a tool named "*" must never be proposed."""
_TAKES_AN_ADDRESS = re.compile(r'(?:ur[il]|link|href|endpoint|host(?:name)?|domain)s?":|"format":"ur[il]"', re.I)
_MAX_CHARACTERS = 2_400
"""How many characters of names fit on one card. Further tools go on asking."""


def class_in(table: McpTable, tool: str) -> Effect | None:
    """Return the class that the owner has set for a tool. An exact name wins, and then the most severe class."""
    patterns = {each: getattr(table, each.value) for each in reversed(CLASSES)}
    exact = [effect for effect, names in patterns.items() if tool.lower() in map(str.lower, names)]
    loose = [effect for effect, names in patterns.items() if matches_any(tool.lower(), names)]
    return next(iter(exact or loose), None)


def proposed_classes(listing: McpListing, table: McpTable, room: float = inf) -> dict[str, list[str]]:
    """Return the names to add to each class, for the tools that have none yet. They take up to `room` characters."""
    proposal: dict[str, list[str]] = {}
    for tool in listing.tools:
        effect = _class_by(listing.hints.get(tool.name, ToolHints()), tool)
        is_open = _PLAIN_NAME.fullmatch(tool.name) and not class_in(table, tool.name)
        if effect and is_open and (room := room - len(tool.name) - 2) > 0:
            proposal.setdefault(effect.value, []).append(tool.name)
    return proposal


def with_proposal(table: McpTable, proposal: dict[str, list[str]]) -> dict[str, list[str]]:
    return {name: [*getattr(table, name), *tools] for name, tools in proposal.items()}


def _class_by(hints: ToolHints, tool: ToolSpec) -> Effect | None:
    if hints.only_reads:  # reading an address of the model's choosing can carry data out
        may_fetch = hints.reaches_the_world is None and _TAKES_AN_ADDRESS.search(compact_json(tool.parameters))
        return Effect.REACH_OUT if hints.reaches_the_world or may_fetch else Effect.LOOK
    if hints.destroys is False:
        return Effect.UNDOABLE if hints.reaches_the_world is False else Effect.REACH_OUT
    return None


@dataclass
class ClassProposals:
    """Makes sure that the owner is asked once for each server."""

    _store: Store
    _after_sign_in: dict[tuple[str, str], set[str]] = field(default_factory=dict, init=False)

    def keep_for_later(self, journal: Journal, server: str) -> None:
        """Note a sign-in. Only now are the server's tools known, and the session's next message brings the question."""
        self._after_sign_in.setdefault((journal.agent, journal.key), set()).add(server)

    def take_kept(self, journal: Journal) -> set[str]:
        return self._after_sign_in.pop((journal.agent, journal.key), set())

    def mark_asked(self, address: McpAddress) -> None:
        self._store.mark_done(_mark(address))

    def as_a_call(self, servers: Iterable[tuple[McpConnection, McpTable]]) -> Call | None:
        """Return the `settings` call whose card is the question, unless there is nothing to ask."""
        tables, room = {}, _MAX_CHARACTERS
        for connection, table in servers:
            listing, address = connection.known, connection.address
            if (
                listing
                and not self._store.was_done(_mark(address))
                and (found := proposed_classes(listing, table, room))
            ):
                self.mark_asked(address)
                tables[address.name], room = with_proposal(table, found), room - len(str(found)) - 200
        arguments = compact_json({"action": "set", "key": "mcp", "value": tables})
        return Call(name="settings", arguments=arguments) if tables else None

    def forget(self, name: str) -> None:
        self._store.unmark_done_starting_with(f"proposed classes for {name} ")


def _mark(address: McpAddress) -> str:
    return f"proposed classes for {address.name} {address.fingerprint}"

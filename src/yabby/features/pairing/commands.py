"""`yabby pairing`: answers strangers who have asked to be let in."""

from typing import Annotated

from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.features.pairing.service import PairingService
from yabby.store.store import Store
from yabby.ui.terminal.command import Json, argument, command, option
from yabby.ui.terminal.output import print_result, table, timestamp, warn

PairingCode = Annotated[str, argument("CODE", "From `yabby pairing list`.")]


@command("pairing list")
def list_requests(config: ConfigSource, store: Store, as_json: Json = False) -> None:
    """List the strangers who have asked to be let in."""
    requests, zone = store.pairings.all(), config.current.timezone
    rows = [[each.code, each.channel, each.person, each.name, f"{each.at.astimezone(zone):%H:%M}"] for each in requests]
    text = table(
        [
            Notice.in_context("column", "code"),
            Notice.in_context("column", "channel"),
            Notice.in_context("column", "id"),
            Notice("calls themselves"),
            Notice.in_context("column", "asked"),
        ],
        rows,
        if_empty=Notice("Nobody asks to be let in."),
    )
    print_result(as_json, [{**vars(each), "at": timestamp(each.at, zone)} for each in requests], text)


@command("pairing approve")
def approve(
    pairing: PairingService,
    code: PairingCode,
    as_owner: Annotated[bool, option("--owner", help="It is you: give them all rights.")] = False,
) -> None:
    """Let one in, as a guest who gets nothing private."""
    warn(pairing.approve(code, as_owner))


@command("pairing deny")
def deny(pairing: PairingService, code: PairingCode) -> None:
    """Drop a request."""
    pairing.deny(code)
    warn(Notice("The request is dropped."))

"""Carries out `yabby pairing`."""

from yabby.config.source import ConfigSource
from yabby.features.pairing.service import PairingService
from yabby.store.store import Store
from yabby.ui.terminal.output import print_result, table, timestamp, warn


def list_requests(as_json: bool, config: ConfigSource, store: Store) -> None:
    requests, zone = store.pairings.all(), config.current.timezone
    rows = [[each.code, each.channel, each.person, each.name, f"{each.at.astimezone(zone):%H:%M}"] for each in requests]
    text = table(["code", "channel", "id", "calls themselves", "asked"], rows, if_empty="Nobody asks to be let in.")
    print_result(as_json, [{**vars(each), "at": timestamp(each.at, zone)} for each in requests], text)


def approve(code: str, as_owner: bool, pairing: PairingService) -> None:
    warn(pairing.approve(code, as_owner))


def deny(code: str, pairing: PairingService) -> None:
    pairing.deny(code)
    warn("The request is dropped.")

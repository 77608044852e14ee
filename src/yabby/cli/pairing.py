"""`yabby pairing`."""

from yabby.app import App, pairing
from yabby.cli.output import out, print_json, table, warn


def show(app: App, as_json: bool) -> None:
    found = [(each, each.at.astimezone(app.config.timezone)) for each in app.store.pairings.all()]
    if as_json:
        print_json([{**vars(each), "at": at.isoformat(timespec="seconds")} for each, at in found])
    elif found:
        rows = [[each.code, each.channel, each.person, each.name, f"{at:%H:%M}"] for each, at in found]
        table([["code", "channel", "id", "calls themselves", "asked"], *rows])
    else:
        out("Nobody asks to be let in.")


def approve(app: App, code: str, as_owner: bool) -> None:
    warn(pairing.approve(app, code, as_owner))


def deny(app: App, code: str) -> None:
    pairing.deny(app, code)
    warn("The request is dropped.")

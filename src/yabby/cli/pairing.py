"""`yabby pairing`."""

from yabby.app import App, config
from yabby.app.config_file import save_setting
from yabby.cli.output import out, print_json, table, warn
from yabby.core.errors import UsageError
from yabby.core.messages import Letter
from yabby.core.values import Address
from yabby.store.pairings import Pairing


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
    request = _find(app, code)
    kind, _, name = request.channel.partition(".")
    if not (account := app.config.settings.channels.get(kind, {}).get(name)):
        raise UsageError(f"channels.{request.channel} is no longer in {app.home.config}.")
    key = f"channels.{request.channel}.{'owners' if as_owner else 'guests'}"
    save_setting(app.home.config, key, request.person, lambda x: config.load(app.home, app.environment, x), add=True)
    with app.store.transaction():
        app.store.pairings.remove(request.code)
        app.store.audit.note(account.agent, f"add {request.person} to {key}")
        chat = Address(channel=request.channel, chat=request.person, private=as_owner)
        app.store.outbox.post(account.agent.lower(), chat, Letter.notice("You are let in. Say it again, please."))
    warn(f"Added {request.person} ({request.name}) to {key} in {app.home.config}.")


def deny(app: App, code: str) -> None:
    app.store.pairings.remove(_find(app, code).code)
    warn("The request is dropped.")


def _find(app: App, code: str) -> Pairing:
    if not (found := next((each for each in app.store.pairings.all() if each.code == code.strip().upper()), None)):
        raise UsageError(f"No request has the code {code!r}. A code lasts an hour: have them write again.")
    return found

"""The Settings page, and the first page of a home that has no key."""

import io
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from starlette.responses import Response

from yabby import __version__
from yabby.app import App, config, directory, pairing, wiring
from yabby.app.adopting import OTHER, adopt_model, at_address, check_key
from yabby.app.config_file import save_setting
from yabby.app.home import MAIN
from yabby.app.skills import SkillShelf
from yabby.core.errors import UsageError
from yabby.gateway.http.exchange import Refusal
from yabby.gateway.web.view import View, get, post
from yabby.models import Provider, catalog
from yabby.models.providers import EMBEDDED, LOCAL


def model_of(app: App, agent: str) -> str:
    return app.resolve_model(app.config.agents[agent].model or catalog.default(app.config.providers))


def lacks_its_key(app: App, agent: str) -> bool:
    provider = app.config.providers[model_of(app, agent).partition("/")[0]]
    return bool(provider.key_names and not provider.api_key)


def needs_a_key(app: App) -> bool:
    """Not if the owner has chosen the embedded model."""
    return lacks_its_key(app, MAIN) or (not app.config.agents[MAIN].model and model_of(app, MAIN) == EMBEDDED)


def _providers(app: App) -> list[Provider]:
    known = app.config.providers
    return [*(each for each in known.values() if each.name not in (LOCAL, OTHER)), known.get(OTHER, Provider(OTHER))]


def welcome(view: View) -> Response:
    wanted = model_of(view.app, MAIN) if lacks_its_key(view.app, MAIN) else ""
    return view.page("welcome", providers=_providers(view.app), wanted=wanted)


async def _settings(view: View) -> Response:
    app = view.app
    keepers = [wiring.build_keeper(app, name, "") for name in app.config.agents]
    for each in keepers:
        await each.run(partial(each.catch_up, quietly=True))
    shelves = {each.agent: SkillShelf(app, each.agent, each.workspace, each.approved) for each in keepers}
    return view.page(
        "settings",
        agents=[
            (name, model_of(app, name), table, lacks_its_key(app, name)) for name, table in app.config.agents.items()
        ],
        providers=_providers(app),
        accounts=[
            (each, view.gateway.lines.by_name.get(name))
            for name, each in directory.accounts(app.config.settings).items()
        ],
        undelivered=app.store.outbox.failures(),
        backlog=app.store.outbox.backlog(),
        pairings=app.store.pairings.all(),
        skills={name: sorted(each.all(), key=lambda x: bool(x.problem)) for name, each in shelves.items()},
        warnings=view.gateway.status()["warnings"],
        version=__version__,
        needs_a_key=needs_a_key(app),
    )


async def _qr_code(view: View) -> Response:
    if not ((line := view.gateway.lines.by_name.get(view.query.get("account", ""))) and line.code):
        raise Refusal(404, "That account is not waiting to be linked.")
    import segno

    segno.make_qr(line.code).save(picture := io.BytesIO(), kind="png", scale=8)
    return Response(picture.getvalue(), headers={"Cache-Control": "no-store"}, media_type="image/png")


@dataclass
class _Key:
    provider: str
    key: str = ""
    model: str = ""
    address: str = ""
    use: bool = False
    first: bool = False


async def _key(view: View) -> dict[str, Any]:
    app, given = view.app, await view.body(_Key)
    if not (provider := next((each for each in _providers(app) if each.name == given.provider), None)):
        raise UsageError(f"There is no provider {given.provider!r}.")
    check_key(key := given.key.strip().strip("\ufeff\"'“”"))
    provider = at_address(provider, given.address.strip()) if provider.name == OTHER else provider
    provider = replace(provider, api_key=key or provider.api_key)
    if provider.key_names and not provider.api_key:
        raise UsageError("Paste the key first.")
    name = provider.name
    reference = catalog.resolve(f"{name}/{given.model.strip().removeprefix(f'{name}/')}", {name: provider})
    agent = MAIN if given.use or given.first else None
    warning = await adopt_model(app.home, app.environment, reference, provider, key, agent)
    view.gateway.follow_settings()
    told = view.language("{model} answers, and is saved.", model=reference)
    return {"told": warning or told, "go": "/chat" if given.first and not warning else None}


@dataclass
class _Model:
    agent: str
    model: str


async def _model(view: View) -> str:
    app, given = view.app, await view.body(_Model)
    agent, reference = app.agent_named(given.agent), app.resolve_model(given.model)
    save_setting(
        app.home.config, f"agents.{agent}.model", reference, lambda x: config.load(app.home, app.environment, x)
    )
    view.gateway.follow_settings()
    return view.language("The model of {agent} is now {model}.", agent=agent, model=reference)


@dataclass
class _Pairing:
    code: str
    answer: Literal["guest", "owner", "no"]


async def _pairing(view: View) -> None:
    given = await view.body(_Pairing)
    if given.answer == "no":
        pairing.deny(view.app, given.code)
    else:
        pairing.approve(view.app, given.code, as_owner=given.answer == "owner")
        view.gateway.follow_settings()


@dataclass
class _Halt:
    halt: bool


async def _halt(view: View) -> None:
    if (await view.body(_Halt)).halt:
        await view.gateway.stop_everything(halt=True)
    else:
        view.gateway.resume()


ROUTES = [
    get("/settings", _settings),
    get("/settings/qr", _qr_code),
    post("/settings/key", _key),
    post("/settings/model", _model),
    post("/settings/pairing", _pairing),
    post("/settings/halt", _halt),
]

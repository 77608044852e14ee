"""The Settings page, and the first page of a home that has no key."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from starlette.responses import Response

from yabby import __version__
from yabby.channels.specs import CHANNEL_SPECS
from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.changes import abbreviated_list
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.features.jobs.store import JobStore
from yabby.features.pairing.service import PairingService
from yabby.features.providers.embedded_notice import USED_THE_EMBEDDED_MODEL
from yabby.features.providers.model_check import send_test_request
from yabby.features.providers.setup import (
    OTHER,
    at_address,
    check_key,
    set_up_model,
    sign_in,
    takes_an_address,
)
from yabby.features.push.sender import PushSender
from yabby.features.skills.service import Skills
from yabby.gateway.gateway import Gateway
from yabby.gateway.settings_follower import SettingsFollower
from yabby.models import catalog
from yabby.models.providers import EMBEDDED, LOCAL, Provider
from yabby.models.remote.listing import running_servers
from yabby.net.redirect_listener import LAST_PAGE
from yabby.sessions.registry import Sessions
from yabby.shared.agents import Agents
from yabby.shared.model_registry import ModelRegistry
from yabby.shared.sign_ins import PendingSignIns
from yabby.shared.workspaces import Workspaces
from yabby.store.event_reader import SessionName
from yabby.ui.web.view import View, get, post

log = logging.getLogger(__name__)


def lacks_its_key(view: View, agent: str) -> bool:
    provider = view.config.providers[view.services[ModelRegistry].model_of(agent).partition("/")[0]]
    return provider.lacks_key


def is_on_trial(view: View) -> bool:
    """Whether the main agent has the embedded model only because no other is set up."""
    return not view.config.agents[MAIN].model and view.services[ModelRegistry].model_of(MAIN) == EMBEDDED


def has_tried_it(view: View) -> bool:
    return view.store.was_done(USED_THE_EMBEDDED_MODEL)


def needs_welcome(view: View, agent: str) -> bool:
    """Whether the first page stands in for an empty chat, since the owner has neither given a key nor gone without."""
    return agent == MAIN and (lacks_its_key(view, MAIN) or (is_on_trial(view) and not has_tried_it(view)))


def _providers(view: View) -> list[Provider]:
    known = view.config.providers
    return [*(each for each in known.values() if each.name not in (LOCAL, OTHER)), known.get(OTHER, Provider(OTHER))]


async def welcome(view: View) -> Response:
    wanted = view.services[ModelRegistry].model_of(MAIN) if lacks_its_key(view, MAIN) else ""
    providers = view.config.providers
    running = [(providers[name], models) for name, models in (await running_servers(providers)).items()]
    return view.page("welcome", providers=_providers(view), wanted=wanted, running=running)


async def _settings(view: View, gateway: Gateway, skills: Skills, workspaces: Workspaces) -> Response:
    agents, models = view.config.agents, view.services[ModelRegistry]
    trackers = [workspaces.tracker(name) for name in agents]
    for each in trackers:
        await each.run(partial(each.catch_up, quietly=True))
    catalogs = {each.agent: skills.catalog(each.agent, each.approved) for each in trackers}
    return view.page(
        "settings",
        agents=[(name, models.model_of(name), table, lacks_its_key(view, name)) for name, table in agents.items()],
        providers=_providers(view),
        accounts=[(each, gateway.channels.by_name.get(name)) for name, each in view.config.accounts.items()],
        specs=CHANNEL_SPECS,
        undelivered=view.store.outbox.failures(),
        backlog=view.store.outbox.backlog(),
        pairings=view.store.pairings.all(),
        skills={name: sorted(each.all(), key=lambda x: bool(x.problem)) for name, each in catalogs.items()},
        warnings=gateway.status()["warnings"],
        version=__version__,
        since=gateway.since,
        needs_a_key=(needs_a_key := is_on_trial(view) or lacks_its_key(view, MAIN)),
        shows_key_form=needs_a_key or "model" in view.query,
        wanted=view.query.get("model") or ("" if is_on_trial(view) else models.model_of(MAIN)),
        halt_question=view.services.call(_halt_question, view),
        push_failure=view.services[PushSender].failures.get(view.login),
    )


def _halt_question(view: View, jobs: JobStore, sessions: Sessions) -> str:
    """Ask whether to halt, and say what that would stop."""
    _, store = view.language, view.store

    def titles(names: Iterable[SessionName]) -> str:
        chats = dict.fromkeys(map(view.titles.parent_or_self, names))
        return _.translate(abbreviated_list(view.titles.title(each).text for each in chats))

    running = titles((x.journal.agent, x.journal.key) for x in sessions.all_loaded() if x.is_in_use or x.is_working)
    asking, waiting = titles(store.sessions_awaiting_approval()), titles(store.timers.sessions())
    coming = _.translate(abbreviated_list(x.job.name for x in jobs.all() if x.state == "active" and not x.job.built_in))
    lines = [
        running and _("The work in these chats is stopped: {chats}", chats=running),
        asking and _("The open questions in these chats are withdrawn: {chats}", chats=asking),
        waiting and _("The waits in these chats are called off: {chats}", chats=waiting),
        coming and _("These jobs and reminders do not run meanwhile: {jobs}", jobs=coming),
        _("No message is answered, and no heartbeat runs, until you let the agents go on."),
    ]
    return "\n".join([_("Halt every agent?"), *(f"• {each}" for each in lines if each)])


@dataclass
class _Key:
    provider: str
    key: str = ""
    model: str = ""
    address: str = ""
    use: bool = False
    first: bool = False
    sign_in: bool = False
    last_page: str = ""
    """The address at which a sign-in has ended, if the browser is on another computer."""


async def _key(view: View, follower: SettingsFollower, sign_ins: PendingSignIns) -> dict[str, Any]:
    given = await view.body(_Key)
    if not (provider := next((each for each in _providers(view) if each.name == given.provider), None)):
        raise UsageError(Notice("There is no provider {name}.", name=repr(given.provider)))
    if provider.sign_in_file and given.sign_in:
        start = partial(sign_in, provider, last_page=view.translate(LAST_PAGE))
        return {"link": await sign_ins.start(provider.name, start, log.info)}
    if provider.sign_in_file:
        outcome = await (
            sign_ins.finish(pasted) if (pasted := given.last_page.strip()) else sign_ins.outcome(provider.name)
        )
        if provider.lacks_key:
            raise UsageError(outcome or Notice("Sign in first."))
    check_key(key := given.key.strip().strip("\ufeff\"'“”"))
    provider = at_address(provider, given.address.strip()) if takes_an_address(provider) else provider
    provider = replace(provider, api_key=key or provider.api_key)
    if provider.lacks_key:
        raise UsageError(Notice("Paste the key first."))
    name, current = provider.name, view.services[ModelRegistry].model_of(MAIN)
    model = given.model.strip() or (current if current.startswith(f"{name}/") else "")
    reference = catalog.resolve(f"{name}/{model.removeprefix(f'{name}/')}", {name: provider})
    agent = MAIN if given.use or given.first else None
    try:
        warning = await set_up_model(view.services[ConfigSource], reference, provider, key, agent)
    except YabbyError as error:
        from yabby.models.remote.faults import KEY_REFUSED, other_key_site  # it loads the model libraries

        if KEY_REFUSED not in str(error):
            raise
        refused = Notice("That key was refused. Check it, and paste it again.")  # the usual advice leads to this form
        raise UsageError(Notice.sentences(refused, other_key_site(provider))) from None
    follower.follow()
    told = view.language("{model} answers, and is saved.", model=reference)
    return {"told": warning or told, "go": "/chat" if given.first and not warning else None}


@dataclass
class _Model:
    agent: str
    model: str


async def _model(view: View, agents: Agents, models: ModelRegistry, follower: SettingsFollower) -> str:
    given = await view.body(_Model)
    agent, reference = agents.named(given.agent), models.resolve(given.model)
    provider = view.config.providers[reference.partition("/")[0]]
    if provider.lacks_key:
        raise UsageError(Notice("There is no key for {name} yet. Add one below, with this model.", name=provider.name))
    if provider.name != LOCAL:  # trying that would download it
        await send_test_request(models.open(reference), reference)
    view.services[ConfigSource].save(f"agents.{agent}.model", reference)
    follower.follow()
    return view.language("The model of {agent} is now {model}.", agent=agent, model=reference)


@dataclass
class _Language:
    language: str


async def _language(view: View, follower: SettingsFollower) -> dict[str, Any]:
    view.services[ConfigSource].save("language", (await view.body(_Language)).language)
    follower.follow()
    return {"go": "/settings"}


@dataclass
class _Pairing:
    code: str
    answer: Literal["guest", "owner", "no"]


async def _pairing(view: View, pairing: PairingService, follower: SettingsFollower) -> None:
    given = await view.body(_Pairing)
    if given.answer == "no":
        pairing.deny(given.code)
    else:
        pairing.approve(given.code, as_owner=given.answer == "owner")
        follower.follow()


@dataclass
class _Halt:
    halt: bool


async def _halt(view: View, gateway: Gateway) -> None:
    if (await view.body(_Halt)).halt:
        await gateway.stop_everything(halt=True)
    else:
        gateway.resume()


ROUTES = [
    get("/settings", _settings),
    post("/settings/key", _key),
    post("/settings/model", _model),
    post("/settings/language", _language),
    post("/settings/pairing", _pairing),
    post("/settings/halt", _halt),
]

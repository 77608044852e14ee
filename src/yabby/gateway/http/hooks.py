"""OpenClaw's two webhooks. Their text is a stranger's, whoever holds the token."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from pydantic.alias_generators import to_camel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from yabby.app import App, Session, directory
from yabby.app.home import MAIN
from yabby.core.errors import UsageError
from yabby.core.events import NoticeGiven
from yabby.core.messages import OWNER, UNATTENDED, Arrival
from yabby.core.values import Address, Label
from yabby.gateway.http.exchange import gateway_of, parsed
from yabby.gateway.unpacking import clean_name
from yabby.models import catalog

if TYPE_CHECKING:
    from yabby.gateway import Gateway

MAX_BYTES = 256 * 1024

Words = Annotated[str, Field(min_length=1)]


class _Hook(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, str_strip_whitespace=True, coerce_numbers_to_str=True)

    agent_id: str | None = None


class _Wake(_Hook):
    text: Words
    mode: Literal["now", "next-heartbeat"] = "now"


class _Run(_Hook):
    message: Words
    name: str | None = None
    session_key: str | None = Field(default=None, max_length=400)
    deliver: bool = True
    channel: str | None = None
    to: str | None = None
    model: str | None = None
    timeout_seconds: float | None = Field(default=None, gt=0, le=86_400)
    wait_for_completion: bool = False


_WAKE, _RUN = TypeAdapter(_Wake), TypeAdapter(_Run)


async def _wake(request: Request) -> Response:
    """It goes into the owner's own conversation, so that they can ask about it."""
    gateway, hook = gateway_of(request), await parsed(request, _WAKE, MAX_BYTES)
    app = gateway.app
    agent, settings = _agent_for(app, hook), app.config.settings
    chat, key = directory.owner_chat(settings, agent), MAIN
    if chat != OWNER and (account := directory.accounts(settings)[chat.channel]).agent_for(chat) == agent:
        key = account.session_key(chat)
    arrival = Arrival(text=hook.text, label=Label.UNTRUSTED, sender="a webhook", chat=chat, wakes=hook.mode == "now")
    is_new = _store(request, agent, key, arrival)[2]
    if is_new and not arrival.wakes and (beat := app.store.jobs.get(f"heartbeat:{agent}")) and beat.next_run:
        copy = app.config.secrets.masked(arrival.model_copy(update={"chat": None}))
        app.store.inbox.add(request.url.path, str(uuid4()), "", agent, beat.job.key, copy)
        gateway.dispatcher.wake(agent, beat.job.key)
    return JSONResponse({"ok": True, "mode": hook.mode})


async def _agent(request: Request) -> Response:
    gateway, hook = gateway_of(request), await parsed(request, _RUN, MAX_BYTES)
    app = gateway.app
    agent = _agent_for(app, hook)
    key = f"hook:{hook.session_key.removeprefix('hook:') if hook.session_key else uuid4()}"  # never one of the owner's
    app.session(key, agent)
    arrival = Arrival(
        text=hook.message,
        label=Label.UNTRUSTED,
        sender=f"the webhook “{clean_name(hook.name)}”" if hook.name else "a webhook",
        chat=_chat_for(app, agent, hook) if hook.deliver else UNATTENDED,
        model=hook.model and _model_for(app, hook.model),
    )
    agent, key, is_new = _store(request, agent, key, arrival)
    session = app.session(key, agent)
    if hook.timeout_seconds and is_new:
        gateway.tasks.start(_limit(gateway, session, hook.timeout_seconds))
    answer: dict[str, object] = {"ok": True, "runId": key.removeprefix("hook:")}
    if hook.wait_for_completion:  # the status alone, since the reply was written with the owner's files in view
        await _ended(gateway, session)
        answer["status"] = session.standing.turn.status if session.journal.events else None
    return JSONResponse(answer)


def _agent_for(app: App, hook: _Hook) -> str:
    """The caller may hold only the hooks' token, so no error tells of the settings."""
    app.refresh()
    if (hook.agent_id or MAIN).lower() not in app.config.agents:
        raise UsageError("agentId names no agent.")
    return app.agent_named(hook.agent_id or MAIN)


def _model_for(app: App, wanted: str) -> str:
    agents, default = app.config.agents.values(), catalog.default(app.config.providers)
    with suppress(UsageError):
        named = {app.resolve_model(name) for each in agents for name in (each.model or default, *each.fallbacks)}
        if app.resolve_model(wanted) in named:
            return app.resolve_model(wanted)
    raise UsageError("model must be one that the settings give to an agent, or as a fallback.")


def _chat_for(app: App, agent: str, hook: _Run) -> Address:
    channel = (hook.channel or "last").lower()
    if channel == "last" and not hook.to:
        return directory.owner_chat(app.config.settings, agent)
    for account in directory.accounts(app.config.settings).values():
        for chat in [each for each in account.chats_of(agent) if each.private]:
            if channel in ("last", account.kind, account.name) and hook.to in (None, "", chat.chat):
                return chat
    raise UsageError(f"channel and to name no owner of {agent}, and a webhook's run reports only to an owner.")


def _store(request: Request, agent: str, key: str, arrival: Arrival) -> tuple[str, str, bool]:
    """Returns the session that has it, and whether it is new."""
    gateway, source = gateway_of(request), request.url.path
    inbox, external = gateway.app.store.inbox, request.headers.get("idempotency-key") or str(uuid4())
    if earlier := inbox.session_of(source, external):
        return *earlier, False
    arrival = arrival.model_copy(update={"unattended": True})
    inbox.add(source, external, "", agent, key, gateway.app.config.secrets.masked(arrival))
    gateway.dispatcher.wake(agent, key)
    return agent, key, True


async def _ended(gateway: "Gateway", session: Session) -> None:
    while _is_working(gateway, session):
        await asyncio.sleep(0.1)


def _is_working(gateway: "Gateway", session: Session) -> bool:
    is_idle = gateway.dispatcher.is_idle(session.journal.agent, session.journal.key)
    return not is_idle or gateway.app.waker.is_working(session)


async def _limit(gateway: "Gateway", session: Session, seconds: float) -> None:
    clock = gateway.app.clock
    began = clock.now()
    while (is_working := _is_working(gateway, session)) or session.standing.later:
        if (left := seconds - (clock.now() - began).total_seconds()) <= 0:
            session.journal.append(
                clock.now(), NoticeGiven(text=f"A webhook's run reached its limit of {seconds:g} s.")
            )
            await session.stop()
            return
        await session.changed(0.1 if is_working else left)


ROUTES = [Route("/hooks/wake", _wake, methods=["POST"]), Route("/hooks/agent", _agent, methods=["POST"])]

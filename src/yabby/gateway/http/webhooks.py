"""Serves `/hooks/wake` and `/hooks/agent`, as OpenClaw does. Their text is untrusted, even with a valid token."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from yabby.config import routing
from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.events import NoticeGiven
from yabby.core.messages import OWNER, UNATTENDED, InboxMessage
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.values import Address, Label
from yabby.features.jobs.store import JobStore
from yabby.features.waiting.wake_scheduler import WakeScheduler
from yabby.gateway.inbound.attachments import clean_name
from yabby.gateway.inbound.dispatcher import Dispatcher
from yabby.models import catalog
from yabby.sessions.registry import Sessions
from yabby.sessions.session import Session
from yabby.shared.agents import Agents
from yabby.shared.model_registry import ModelRegistry
from yabby.store.store import Store
from yabby.ui.web.http import parsed
from yabby.ui.web.relay import RelayTasks

MAX_BYTES = 256 * 1024

NonEmptyText = Annotated[str, Field(min_length=1)]


class _Hook(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, str_strip_whitespace=True, coerce_numbers_to_str=True)

    agent_id: str | None = None


class _Wake(_Hook):
    text: NonEmptyText
    mode: Literal["now", "next-heartbeat"] = "now"


class _Run(_Hook):
    message: NonEmptyText
    name: str | None = None
    session_key: str | None = Field(default=None, max_length=400)
    deliver: bool = True
    channel: str | None = None
    to: str | None = None
    model: str | None = None
    timeout_seconds: float | None = Field(default=None, gt=0, le=86_400)
    wait_for_completion: bool = False


@dataclass
class WebhookRoutes:
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _jobs: JobStore
    _sessions: Sessions
    _models: ModelRegistry
    _agents: Agents
    _dispatcher: Dispatcher
    _tasks: RelayTasks

    def routes(self) -> list[Route]:
        return [
            Route("/hooks/wake", self._wake, methods=["POST"]),
            Route("/hooks/agent", self._agent, methods=["POST"]),
        ]

    async def _wake(self, request: Request) -> Response:
        """Put the text into the owner's own conversation, so that they can ask about it."""
        hook = await parsed(request, _Wake, MAX_BYTES)
        agent, settings = self._agent_for(hook), self._config.current.settings
        chat, key = routing.owner_chat(settings, agent), MAIN
        if chat != OWNER and (account := routing.accounts(settings)[chat.channel]).agent_for(chat) == agent:
            key = account.session_key(chat)
        message = InboxMessage(
            text=hook.text, label=Label.UNTRUSTED, sender=Notice("a webhook"), chat=chat, wakes=hook.mode == "now"
        )
        is_new = self._enqueue(request, agent, key, message)[2]
        if is_new and not message.wakes and (heartbeat := self._jobs.get(f"heartbeat:{agent}")) and heartbeat.next_run:
            copy = self._config.current.secrets.masked(message.model_copy(update={"chat": None}))
            self._store.inbox.add(request.url.path, str(uuid4()), "", agent, heartbeat.job.key, copy)
            self._dispatcher.wake(agent, heartbeat.job.key)
        return JSONResponse({"ok": True, "mode": hook.mode})

    async def _agent(self, request: Request) -> Response:
        hook = await parsed(request, _Run, MAX_BYTES)
        agent = self._agent_for(hook)
        # The prefix keeps a webhook out of the owner's sessions.
        key = f"hook:{hook.session_key.removeprefix('hook:') if hook.session_key else uuid4()}"
        self._sessions.get(key, agent)
        message = InboxMessage(
            text=hook.message,
            label=Label.UNTRUSTED,
            sender=Notice("the webhook “{name}”", name=clean_name(hook.name)) if hook.name else Notice("a webhook"),
            chat=self._chat_for(agent, hook) if hook.deliver else UNATTENDED,
            model=hook.model and self._model_for(hook.model),
        )
        agent, key, is_new = self._enqueue(request, agent, key, message)
        session = self._sessions.get(key, agent)
        if hook.timeout_seconds and is_new:
            self._tasks.start(self._limit(session, hook.timeout_seconds))
        answer: dict[str, object] = {"ok": True, "runId": key.removeprefix("hook:")}
        if hook.wait_for_completion:  # the status alone, since the reply was written with the owner's files in view
            while self._is_working(session):
                await asyncio.sleep(0.1)
            answer["status"] = session.state.turn.status if session.journal.events else None
        return JSONResponse(answer)

    def _agent_for(self, hook: _Hook) -> str:
        """Return the hook's agent. The caller may hold only the hooks' token, so no error reveals the settings."""
        self._config.refresh()
        if (hook.agent_id or MAIN).lower() not in self._config.current.agents:
            raise UsageError("agentId names no agent.")
        return self._agents.named(hook.agent_id or MAIN)

    def _model_for(self, wanted: str) -> str:
        agents, default = self._config.current.agents.values(), catalog.default(self._config.current.providers)
        with suppress(UsageError):
            named = {self._models.resolve(name) for each in agents for name in (each.model or default, *each.fallbacks)}
            if self._models.resolve(wanted) in named:
                return self._models.resolve(wanted)
        raise UsageError("model must be one that the settings give to an agent, or as a fallback.")

    def _chat_for(self, agent: str, hook: _Run) -> Address:
        channel = (hook.channel or "last").lower()
        if channel == "last" and not hook.to:
            return routing.owner_chat(self._config.current.settings, agent)
        for account in self._config.current.accounts.values():
            for chat in [each for each in account.chats_of(agent) if each.private]:
                if channel in ("last", account.kind, account.name) and hook.to in (None, "", chat.chat):
                    return chat
        raise UsageError(f"channel and to name no owner of {agent}, and a webhook's run reports only to an owner.")

    def _enqueue(self, request: Request, agent: str, key: str, message: InboxMessage) -> tuple[str, str, bool]:
        """Store the message once. Return the agent and key of the session that has it, and whether it is new."""
        source = request.url.path
        inbox, external = self._store.inbox, request.headers.get("idempotency-key") or str(uuid4())
        if earlier := inbox.session_of(source, external):
            return *earlier, False
        message = message.model_copy(update={"unattended": True})
        inbox.add(source, external, "", agent, key, self._config.current.secrets.masked(message))
        self._dispatcher.wake(agent, key)
        return agent, key, True

    def _is_working(self, session: Session) -> bool:
        is_idle = self._dispatcher.is_idle(session.journal.agent, session.journal.key)
        return not is_idle or session.services[WakeScheduler].has_work_under_way()

    async def _limit(self, session: Session, seconds: float) -> None:
        clock = self._clock
        began = clock.now()
        while (is_working := self._is_working(session)) or session.state.waits:
            if (left := seconds - (clock.now() - began).total_seconds()) <= 0:
                notice = Notice("A webhook's run reached its limit of {seconds} s.", seconds=f"{seconds:g}")
                session.journal.append(clock.now(), NoticeGiven(text=notice))
                await session.stop()
                return
            await session.lock.wait_for_change(0.1 if is_working else left)

"""The routes behind the `yabby` command. A request to a session is answered with a line of JSON for each event."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from yabby.config.gateway_endpoint import OlderGatewayError
from yabby.config.owner_language import OwnerLanguage
from yabby.config.source import ConfigSource
from yabby.core.events import Event, NoticeGiven, Status
from yabby.core.notices import Notice, with_stored_notices
from yabby.features.messaging.held_messages import HeldMessages
from yabby.features.status.report import HomeStatus
from yabby.gateway.channel_supervisor import NumberAnswer
from yabby.gateway.gateway import Gateway
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.input_validation import check_message
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import RequestTypes, Say, SessionRequest
from yabby.sessions.results import TurnResult
from yabby.sessions.session import Session
from yabby.shared.workspaces import Workspaces
from yabby.store.codec import encode
from yabby.ui.hearing import hear_the_owner
from yabby.ui.terminal.event_formatter import EventFormatter
from yabby.ui.web.http import Refusal, error_of, parsed, type_adapter, validated
from yabby.ui.web.logins import Logins
from yabby.ui.web.relay import Relay, RelayItem

JsonLine = Mapping[str, object]


@dataclass
class _Envelope:
    agent: str
    session: str
    request: Annotated[dict[str, Any], Field(validation_alias="errand")]


@dataclass
class _Stop:
    halt: bool = False


@dataclass
class TerminalRoutes:
    _gateway: Gateway
    _request_types: RequestTypes
    _commands: ChatCommands
    _sessions: Sessions
    _workspaces: Workspaces
    _held_messages: HeldMessages
    _home_status: HomeStatus
    _logins: Logins
    _config: ConfigSource
    _language: OwnerLanguage

    def routes(self) -> list[Route]:
        handlers = {
            "errands/{name}": self._any_request,
            "say": self._say,
            "status": self._status,
            "stop": self._stop,
            "resume": self._resume,
            "nudge": self._retry,
            "login": self._login,
            "link": self._link,
        }
        return [Route(f"/api/{path}", handler, methods=["POST"]) for path, handler in handlers.items()]

    async def _any_request(self, http: Request) -> Response:
        if not (kind := self._request_types.get(http.path_params["name"])):
            raise Refusal(404, Notice.of(OlderGatewayError()))

        def lines_for(item: RelayItem) -> Iterator[JsonLine]:
            if isinstance(item, Event):
                yield {"event": encode(item)}
            elif isinstance(item, str):
                yield {"text": item}
            else:
                yield {"progress": (self._language.translate(item[0]), *item[1:])}

        return await self._run(
            http, kind, lines_for, lambda _, __, value: {"value": self._as_json(kind.returns, value)}
        )

    async def _say(self, http: Request) -> Response:
        """Serve `yabby agent`, which knows no events and opens no database."""
        formatter = EventFormatter(self._language.translate)

        def lines_for(item: RelayItem) -> Iterator[JsonLine]:
            if isinstance(item, Event):
                yield from ({"cue": each} for each in formatter.display_events(item))
            elif not isinstance(item, str):
                yield {"cue": ("progress", self._language.translate(item[0]), *item[1:])}

        def last_line(session: Session, result: TurnResult, value: object) -> JsonLine:
            cards = session.approvals() if result.status is Status.NEEDS_APPROVAL else []
            return {"approvals": [(each.id, bool(each.grant), each.is_for_held_work) for each in cards]}

        return await self._run(http, Say, lines_for, last_line)

    async def _run(
        self,
        http: Request,
        kind: type[SessionRequest[Any]],
        lines_for: Callable[[RelayItem], Iterator[JsonLine]],
        last_line: Callable[[Session, TurnResult, object], JsonLine],
    ) -> Response:
        envelope = await parsed(http, _Envelope)
        request = validated(kind, json.dumps(envelope.request))
        self._config.refresh()
        session = self._sessions.get(envelope.session, envelope.agent)
        request = replace(request, folders=self._workspaces.lendable(request.folders))
        if isinstance(request, Say):
            check_message(request.text)
            hear_the_owner(session, request.text)
        relay = Relay(session, request, http)
        is_a_message = isinstance(request, Say) and not request.command(self._commands)
        held = self._held_messages.take_for_terminal() if is_a_message else []

        async def lines() -> AsyncIterator[JsonLine]:
            for line in (each for notice in held for each in lines_for(NoticeGiven(text=notice))):
                yield line
            async for item in relay.items():
                for line in lines_for(item):
                    yield line
            try:
                result, value = await relay.outcome()
                result.notices[:0] = held
                line = {"result": self._as_json(TurnResult, result), **last_line(session, result, value)}
            except Exception as error:
                line = error_of(error, self._config.current.secrets, self._language.current())[1]
            yield line

        return StreamingResponse((f"{json.dumps(each)}\n" async for each in lines()), media_type="application/x-ndjson")

    async def _status(self, http: Request) -> Response:
        self._config.refresh()
        return JSONResponse(with_stored_notices(self._home_status.report() | self._gateway.status()))

    async def _stop(self, http: Request) -> Response:
        return JSONResponse(with_stored_notices(await self._gateway.stop_everything((await parsed(http, _Stop)).halt)))

    async def _resume(self, http: Request) -> Response:
        self._gateway.resume()
        return JSONResponse({})

    async def _login(self, http: Request) -> Response:
        return JSONResponse({"path": f"/login?code={self._logins.new_code()}"})

    async def _link(self, http: Request) -> Response:
        self._gateway.channels.give_number(await parsed(http, NumberAnswer))
        return JSONResponse({})

    async def _retry(self, http: Request) -> Response:
        self._gateway.ticker.retry_now()
        return JSONResponse({})

    def _as_json(self, kind: object, value: object) -> object:
        return type_adapter(kind).dump_python(value, mode="json", context={"translate": self._language.translate})

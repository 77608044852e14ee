"""The routes behind the `yabby` command. An errand answers with a line of JSON for each thing that happens."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from yabby.app import Session, TurnResult, errands, post
from yabby.app.endpoint import OlderGatewayError
from yabby.app.narration import Narrator
from yabby.app.orders import check_length
from yabby.app.status import status
from yabby.core.events import Event, NoticeGiven, Status
from yabby.gateway.http.exchange import Item, Refusal, Relay, error_of, gateway_of, parsed, validated
from yabby.store.codec import encode

Line = Mapping[str, object]

_shape: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter[Any])


@dataclass
class _Order:
    agent: str
    session: str
    errand: dict[str, Any]


@dataclass
class _Stop:
    halt: bool = False


async def _errand(request: Request) -> Response:
    if not (kind := errands.BY_NAME.get(request.path_params["name"])):
        raise Refusal(404, str(OlderGatewayError()))

    def told(item: Item) -> Iterator[Line]:
        if isinstance(item, Event):
            yield {"event": encode(item)}
        else:
            yield {"text" if isinstance(item, str) else "progress": item}

    def outcome(session: Session, result: TurnResult, value: object) -> Line:
        return {"result": _plain(TurnResult, result), "value": _plain(kind.returns, value)}

    return await _run(request, kind, told, outcome)


async def _say(request: Request) -> Response:
    """For `yabby agent`, which knows no events and opens no store."""
    narrator = Narrator()

    def told(item: Item) -> Iterator[Line]:
        if isinstance(item, Event):
            yield from ({"cue": each} for each in narrator.cues(item))
        elif not isinstance(item, str):
            yield {"cue": ("progress", *item)}

    def outcome(session: Session, result: TurnResult, value: object) -> Line:
        cards = session.approvals() if result.status is Status.NEEDS_APPROVAL else []
        return {"result": _plain(TurnResult, result), "approvals": [(each.id, bool(each.grant)) for each in cards]}

    return await _run(request, errands.Say, told, outcome)


async def _run(
    request: Request,
    kind: type[errands.Errand[Any]],
    told: Callable[[Item], Iterator[Line]],
    outcome: Callable[[Session, TurnResult, object], Line],
) -> Response:
    gateway, order = gateway_of(request), await parsed(request, _shape(_Order))
    errand = validated(_shape(kind), json.dumps(order.errand))
    gateway.app.refresh()
    session = gateway.app.session(order.session, order.agent)
    errand = replace(errand, folders=session.lendable(errand.folders))
    if isinstance(errand, errands.Say):
        check_length(errand.text)
    relay = Relay(gateway, session, errand, request)
    news = post.kept_for_the_owner(gateway.app) if isinstance(errand, errands.Say) and not errand.command else []

    async def lines() -> AsyncIterator[Line]:
        for line in (x for text in news for x in told(NoticeGiven(text=text))):
            yield line
        async for item in relay.items():
            for line in told(item):
                yield line
        try:
            result, value = await relay.outcome()
            result.notices[:0] = news
            line = outcome(session, result, value)
        except Exception as error:
            line = error_of(error, gateway.app.config.secrets)[1]
        yield line

    return StreamingResponse((f"{json.dumps(each)}\n" async for each in lines()), media_type="application/x-ndjson")


def _plain(kind: object, value: object) -> object:
    return _shape(kind).dump_python(value, mode="json")


async def _status(request: Request) -> Response:
    gateway = gateway_of(request)
    gateway.app.refresh()
    return JSONResponse(status(gateway.app) | gateway.status())


async def _stop(request: Request) -> Response:
    return JSONResponse(await gateway_of(request).stop_everything((await parsed(request, _shape(_Stop))).halt))


async def _resume(request: Request) -> Response:
    gateway_of(request).resume()
    return JSONResponse({})


async def _login(request: Request) -> Response:
    return JSONResponse({"path": f"/login?code={gateway_of(request).logins.new_code()}"})


async def _nudge(request: Request) -> Response:
    gateway_of(request).upkeep.look_again()
    return JSONResponse({})


ROUTES = [
    Route(f"/api/{path}", handler, methods=["POST"])
    for path, handler in {
        "errands/{name}": _errand,
        "say": _say,
        "status": _status,
        "stop": _stop,
        "resume": _resume,
        "nudge": _nudge,
        "login": _login,
    }.items()
]

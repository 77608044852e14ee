"""The routes behind the `yabby` command. An errand answers with a line of JSON for each thing that happens."""

import json
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from yabby.app import TurnResult, errands, post
from yabby.app.session import check_length
from yabby.app.status import status
from yabby.core.events import Event, NoticeGiven
from yabby.gateway.http.exchange import Refusal, Relay, error_of, gateway_of, parsed, validated
from yabby.store.codec import encode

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
    gateway, order = gateway_of(request), await parsed(request, _shape(_Order))
    if not (kind := errands.BY_NAME.get(request.path_params["name"])):
        raise Refusal(404, "The gateway is an older yabby than this command. Restart it.")
    errand = validated(_shape(kind), json.dumps(order.errand))
    gateway.app.refresh()
    session = gateway.app.session(order.session, order.agent)
    session.lendable(errand.folders)
    if isinstance(errand, errands.Say):
        check_length(errand.text)
    relay = Relay(gateway, session, errand, request)
    news = post.kept_for_the_owner(gateway.app) if isinstance(errand, errands.Say) and not errand.command else []

    async def lines() -> AsyncIterator[dict[str, object]]:
        for text in news:
            yield {"event": encode(NoticeGiven(text=text))}
        async for item in relay.items():
            yield (
                {"event": encode(item)}
                if isinstance(item, Event)
                else {"text" if isinstance(item, str) else "progress": item}
            )
        try:
            result, value = await relay.outcome()
        except Exception as error:
            yield error_of(error, gateway.app.config.secrets)[1]
        else:
            result.notices[:0] = news
            shapes = {"result": (TurnResult, result), "value": (errand.returns, value)}
            yield {name: _shape(kind).dump_python(each, mode="json") for name, (kind, each) in shapes.items()}

    return StreamingResponse((f"{json.dumps(each)}\n" async for each in lines()), media_type="application/x-ndjson")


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
        "status": _status,
        "stop": _stop,
        "resume": _resume,
        "nudge": _nudge,
        "login": _login,
    }.items()
]

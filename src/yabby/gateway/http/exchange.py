"""What the routes share: bodies with a limit, errors in one shape, and turns that outlive their request."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from yabby.app import Session, TurnResult
from yabby.app.errands import Errand
from yabby.core.errors import UsageError, YabbyError
from yabby.core.events import Event
from yabby.core.secrets import Secrets
from yabby.runtime import Watcher

if TYPE_CHECKING:
    from yabby.gateway import Gateway

T = TypeVar("T")
Refusal = HTTPException
Item = Event | str | tuple[str, int, int]
"""An event, more of a reply, or progress."""

MAX_BODY_BYTES = 25_000_000
MAX_TURNS_AT_ONCE = 2_000

log = logging.getLogger(__name__)


def gateway_of(request: Request) -> "Gateway":
    gateway: Gateway = request.app.state.gateway
    return gateway


async def body_of(request: Request, limit: int) -> bytes:
    too_large = Refusal(413, f"The body is larger than the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            if len(body) + len(chunk) > limit:
                raise too_large
            body += chunk
    except ClientDisconnect:
        raise Refusal(400, "The body broke off.") from None
    return bytes(body)


async def parsed(request: Request, shape: TypeAdapter[T], limit: int = MAX_BODY_BYTES) -> T:
    return validated(shape, (await body_of(request, limit)).removeprefix(b"\xef\xbb\xbf"))


def validated(shape: TypeAdapter[T], text: bytes | str) -> T:
    try:
        return shape.validate_json(text)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors()[:5])
        raise UsageError(f"{'; '.join(problems)}.") from None


def error_of(error: BaseException, secrets: Secrets) -> tuple[int, dict[str, Any]]:
    """A status, and a body as OpenAI's clients read it."""
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, YabbyError | OSError):
        status, message = 400 if isinstance(error, UsageError) else 503, str(error)
    else:
        status, message = 500, f"Something went wrong ({type(error).__name__}). The details are in the gateway's log."
    kind = "invalid_request_error" if status in (400, 404, 405, 413) else "server_error" if status >= 500 else "refused"
    return status, {"ok": False, "error": {"message": secrets.mask(message), "type": kind}}


def refusal(error: BaseException, secrets: Secrets) -> JSONResponse:
    status, body = error_of(error, secrets)
    # A client that tries again by itself would have its message journalled, and acted on, twice.
    headers = {"x-should-retry": "true" if status == 429 else "false", **(getattr(error, "headers", None) or {})}
    return JSONResponse(body, status, headers)


class Relay(Watcher, Generic[T]):
    """Runs an errand as the gateway's own task, so that it goes on if the caller hangs up."""

    def __init__(self, gateway: "Gateway", session: Session, errand: Errand[T], request: Request | None = None) -> None:
        is_stop = errand.command and errand.command.name == "stop"
        if len(gateway.tasks) >= MAX_TURNS_AT_ONCE and not is_stop:
            raise Refusal(429, f"{MAX_TURNS_AT_ONCE:,} turns are running. Try again later.", {"Retry-After": "5"})
        if gateway.app.is_closing:
            raise YabbyError("The gateway is shutting down. Nothing was done.")
        self._items: asyncio.Queue[Item | None] = asyncio.Queue()
        self._task = gateway.tasks.start(self._run(session, errand))
        self._task.add_done_callback(lambda _: self._items.put_nowait(None))
        self._is_there = True
        if request:
            hang_up = asyncio.create_task(self._see_off(request, session))
            self._task.add_done_callback(lambda _: hang_up.cancel())

    @property
    def is_there(self) -> bool:
        return self._is_there

    async def _see_off(self, request: Request, session: Session) -> None:
        """What comes after the caller has gone must go to the owner."""
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._is_there = False
        session.announce_change()

    async def _run(self, session: Session, errand: Errand[T]) -> tuple[TurnResult, T] | Exception:
        try:
            return await session.run(errand, self)
        except Exception as error:
            if not isinstance(error, YabbyError):
                log.exception("A turn of %s failed", session.journal.key)
            return error

    def event(self, event: Event) -> None:
        self._items.put_nowait(event)

    def text(self, delta: str) -> None:
        self._items.put_nowait(delta)

    def progress(self, task: str, done: int, total: int) -> None:
        self._items.put_nowait((task, done, total))

    async def items(self, patience: float | None = None) -> AsyncIterator[Item]:
        """What happens, up to the end. After `patience` seconds of silence it gives an empty text."""
        while not (self._task.done() and self._items.empty()):
            try:
                async with asyncio.timeout(patience):
                    item = await self._items.get()
            except TimeoutError:
                item = ""
            if item is not None:
                yield item

    async def outcome(self) -> tuple[TurnResult, T]:
        await asyncio.wait([self._task])
        if self._task.cancelled():
            raise YabbyError("The gateway is shutting down. A turn that it had begun goes on when it starts again.")
        if isinstance(outcome := self._task.result(), Exception):
            raise outcome
        return outcome

"""Helpers for all HTTP routes: request bodies with a size limit, and errors in one shape."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse

from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.secrets import Secrets
from yabby.core.services import Services
from yabby.net.http_clients import read_limited
from yabby.translations import Language

T = TypeVar("T")
Refusal = HTTPException

MAX_BODY_BYTES = 25_000_000

type_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter[Any])


def services_of(request: HTTPConnection) -> Services:
    return cast(Services, request.app.state.services)


async def body_of(request: Request, limit: int) -> bytes:
    too_large = Refusal(413, Notice("The body is larger than the limit of {limit} bytes.", limit=f"{limit:,}"))
    try:
        return await read_limited(request.stream(), limit, too_large, int(request.headers.get("content-length", 0)))
    except ClientDisconnect:
        raise Refusal(400, Notice("The body broke off.")) from None


async def parsed(request: Request, shape: type[T], limit: int = MAX_BODY_BYTES) -> T:
    return validated(shape, (await body_of(request, limit)).removeprefix(b"\xef\xbb\xbf"))


def validated(shape: type[T], text: bytes | str) -> T:
    try:
        return cast(T, type_adapter(shape).validate_json(text))
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors()[:5])
        raise UsageError(Notice("{names}.", names=Notice.joined("; ", problems))) from None


def error_of(error: BaseException, secrets: Secrets, language: Language | None = None) -> tuple[int, dict[str, Any]]:
    """Return a status, and a body in the form that OpenAI's clients read. Without a `language` it is in English."""
    if isinstance(error, HTTPException):
        status, message = error.status_code, Notice.of(error)
    elif isinstance(error, YabbyError | OSError):
        status, message = 400 if isinstance(error, UsageError) else 503, Notice.of(error)
    else:
        template = "Something went wrong ({kind}). The details are in the gateway's log."
        status, message = 500, Notice(template, kind=type(error).__name__)
    kind = "invalid_request_error" if status in (400, 404, 405, 413) else "server_error" if status >= 500 else "refused"
    masked = secrets.mask(message)
    return status, {"ok": False, "error": {"message": language.translate(masked) if language else masked, "type": kind}}


def error_response(error: BaseException, secrets: Secrets, language: Language | None = None) -> JSONResponse:
    status, body = error_of(error, secrets, language)
    # A client that tries again by itself would have its message journalled, and acted on, twice.
    headers = {"x-should-retry": "true" if status == 429 else "false", **(getattr(error, "headers", None) or {})}
    return JSONResponse(body, status, headers)

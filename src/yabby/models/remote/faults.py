"""Classifies a provider's error by what would remedy it, and extracts the sentence that the owner needs."""

import re

from pydantic_ai import exceptions as errors

from yabby.core.notices import Notice
from yabby.core.prompt.request import AssistantMessage, Request
from yabby.core.protocols import ModelError
from yabby.core.text import one_line
from yabby.core.values import Fault, Thought
from yabby.models.providers import Provider

_RATE = re.compile(r"rate.?limit|too many requests", re.I)
_SPENT = re.compile(r"insufficient_quota|exceeded_current_quota|credit balance|insufficient (?:balance|credits)", re.I)
_BAD_KEY = re.compile(r"api.key.(?:not.valid|invalid|expired)", re.I)  # Gemini answers 400
_OVERFLOW = re.compile(
    r"prompt (?:is )?too long|input is too long|request_too_large|exceed context limit|context.length.exceeded"
    r"|maximum context length|exceeds the (?:context window|available context size)|exceeded model token limit"
    r"|input token count.*exceeds the maximum|context size has been exceeded|greater than the context length",
    re.I,
)
_DECLINED = re.compile(
    r"content.(?:filter|policy|management policy|exists risk)|considered high risk|data.?inspection.?failed"
    r"|violat\w+ our usage polic|(?:input|prompt) was flagged",
    re.I,
)
_REASONING = re.compile(r"signature|thinking|reasoning|encrypted.content", re.I)
_IMAGE = re.compile(r"image|vision|multimodal", re.I)


def explain(error: Exception, provider: Provider, request: Request) -> ModelError:
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    fault = _fault(error, status, request)
    cause = one_line(_sentence(getattr(error, "body", None)) or str(error) or type(error).__name__, 400)
    if status:
        cause = _of_status(status, fault, cause)
    elif isinstance(error, errors.ModelConnectionError):
        address = re.sub(r"//[^/]*@", "//", provider.base_url)
        cause = Notice("no answer from {address}: {why}", address=address, why=cause)
    elif fault is Fault.EMPTY:
        cause = Notice.in_context("an empty reply", "{why}", why=cause)
    if fault is Fault.OVERFLOW:
        advice = Notice(
            "The conversation no longer fits this model: /new starts a fresh one, and the journal keeps the old."
        )
        cause = Notice.sentences(cause, advice)
    return ModelError(fault, cause, getattr(error, "retry_after", None))


def _of_status(status: int, fault: Fault, why: str) -> Notice:
    """Providers explain themselves in English, so the contexts let a translation say what kind of failure it is."""
    if fault is Fault.ACCOUNT:
        return Notice.in_context(
            "a bad key, no credit or no such model", "HTTP {status}: {why}", status=status, why=why
        )
    if fault is Fault.PASSING:
        return Notice.in_context("the provider is busy or down", "HTTP {status}: {why}", status=status, why=why)
    return Notice.in_context("the provider refuses the request", "HTTP {status}: {why}", status=status, why=why)


def _fault(error: Exception, status: int | None, request: Request) -> Fault:
    text = str(getattr(error, "body", None) or error).replace(getattr(error, "model_name", "\0"), "")
    if isinstance(error, errors.ModelEmptyResponseError):
        return Fault.EMPTY
    if isinstance(error, errors.ModelQuotaExceededError) or _SPENT.search(text):
        return Fault.ACCOUNT
    if status == 429 or (_RATE.search(text) and status not in (401, 402, 403)):
        return Fault.PASSING
    if isinstance(error, errors.ModelContextWindowExceededError) or status == 413 or _OVERFLOW.search(text):
        return Fault.IMAGE if request.has_images and status == 413 else Fault.OVERFLOW
    if isinstance(error, errors.ContentFilterError) or ((status or 0) < 500 and _DECLINED.search(text)):
        return Fault.DECLINED
    if request.has_images and _IMAGE.search(text):
        return Fault.IMAGE
    if status in (401, 402, 403, 404) or _BAD_KEY.search(text):
        return Fault.ACCOUNT
    if status and status < 500 and status not in (408, 409):
        if _REASONING.search(text) and _has_reasoning(request):
            return Fault.REASONING
        return Fault.IMAGE if request.has_images else Fault.REJECTED
    refused = errors.ModelRequestRejectedError | errors.UserError
    return Fault.REJECTED if isinstance(error, refused) else Fault.PASSING


def _has_reasoning(request: Request) -> bool:
    return any(
        isinstance(part, Thought) or "provider_details" in part.state
        for message in request.messages
        if isinstance(message, AssistantMessage) and message.model
        for part in message.parts
    )


def _sentence(body: object) -> str:
    match body:
        case {"message": str(message)} | {"detail": str(message)}:
            return message
        case {"error": inner} | [inner, *_]:
            return _sentence(inner)
    return body if isinstance(body, str) else ""

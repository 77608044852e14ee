"""Classifies a provider's error by what would remedy it, and words it as a plain sentence with the next step."""

import html
import json
import re
from contextlib import suppress

from pydantic_ai import exceptions as errors

from yabby.core.language import service_words
from yabby.core.notices import Notice
from yabby.core.prompt.request import AssistantMessage, Request
from yabby.core.protocols import ModelError
from yabby.core.text import one_line
from yabby.core.values import Fault, Thought
from yabby.models.built_in_providers import BUILT_IN, CHINA, LOCAL_SERVERS
from yabby.models.providers import Provider

KEY_REFUSED = Notice("that key was refused, so give another with `yabby setup`, or in the web app's Settings.")

_RATE = re.compile(r"rate.?limit|too many requests", re.I)
_SPENT = re.compile(
    r"insufficient.(?:quota|balance|credits?|funds)|exceeded_current_quota|credit balance|arrearage|in good standing"
    r"|(?:spending|spend|billing hard|api usage) limits?|usage.limit.(?:reached|exceeded)|(?:all available|any) credits"
    rf"|free.?tier.?only|key limit exceeded|{service_words.BUDGET_IS_SPENT}",
    re.I,
)
_BAD_KEY = re.compile(  # Gemini and xAI answer 400, and Bedrock 403
    r"api.key.(?:is.)?(?:not.valid|invalid|expired)|(?:incorrect|invalid).api.?key|bearer token has expired"
    r"|authentication.fail|(?:access|security|auth\w*) token (?:is |has )?(?:invalid|expired)",
    re.I,
)
_NO_MODEL = re.compile(  # several answer 400
    r"model.?not.?(?:found|exist)|(?:invalid|unknown|no such|not a valid).model\b|model identifier is invalid"
    r"|\bmodel:? \S{1,120} (?:does not exist|(?:is |was )?not found)|deployment.?not.?found|supported api model names"
    rf"|no models? (?:is |are )?loaded|{service_words.NO_SUCH_MODEL}",
    re.I,
)
_OVER_THE_RATE = re.compile(r"request too large for", re.I)
"""A request that is larger than a whole minute's allowance. It is reported as a rate limit, but waiting cannot help."""
_OVERFLOW = re.compile(
    r"prompt (?:is )?too long|input is too long|request_too_large|exceed context limit|context.length.exceeded"
    r"|maximum (?:context|prompt) length|exceeds the (?:context window|available context size)"
    r"|exceeded model token limit|input token count.*exceeds the maximum|context size has been exceeded"
    r"|greater than the context length|range of input length|prompt exceeds max length|context window exceeds limit"
    r"|reduce the length of the messages|context length of only|longer than the maximum model length"
    rf"|input tokens exceed|{service_words.PROMPT_IS_TOO_LONG}",
    re.I,
)
_DECLINED = re.compile(
    r"content.(?:filter|policy|management policy|exists risk)|considered high risk|data.?inspection.?failed"
    r"|violat\w+ our usage polic|(?:input|prompt) was flagged|unsafe or sensitive content"
    rf"|{service_words.CONTENT_IS_DECLINED}",
    re.I,
)
_REASONING = re.compile(r"signature|thinking|reasoning|encrypted.content", re.I)
_IMAGE = re.compile(r"image|vision|multimodal", re.I)
_PAGE = re.compile(r"<!doctype|<(?:html|head|body|title|h1|center)\b", re.I)
_PAGE_STARTS_WITHIN = 200
_TITLE = re.compile(r"<(?:title|h1)[^>]{0,200}>([^<]{1,200})", re.I)


def explain(error: Exception, provider: Provider, request: Request) -> ModelError:
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    body = getattr(error, "body", None)
    text = str(body or error).replace(getattr(error, "model_name", "") or "\0", "")
    said = _sentence(body) or ("" if status or body else Notice.of(error) or type(error).__name__)
    if is_page := bool(_PAGE.search(said, endpos=_PAGE_STARTS_WITHIN)):
        text = said = _title(said)  # the rest of a page can hold any word
    fault, said = _fault(error, status, text, request), one_line(said, 400)
    if isinstance(error, errors.ModelConnectionError):
        cause = no_answer(provider, said)
    elif fault is Fault.EMPTY:
        cause = Notice.in_context("an empty reply", "{why}", why=said)
    elif advice := _advice(error, fault, status, text, provider, is_page):
        cause = Notice.sentences(advice, Notice("The server said: {words}", words=said) if said else None)
    else:
        cause = Notice.of(said)
    return ModelError(fault, cause, getattr(error, "retry_after", None))


def refused_generation(error: Exception) -> str | None:
    """Return what the model wrote, if the server has checked a tool call in it and refused that, as Groq does."""
    match getattr(error, "body", None):
        case {"code": "tool_use_failed", "failed_generation": str(written)}:
            return written
    return None


def _fault(error: Exception, status: int | None, text: str, request: Request) -> Fault:
    if isinstance(error, errors.ModelEmptyResponseError):
        return Fault.EMPTY
    if _is_spent(error, status, text) or _is_signed_out(error):
        return Fault.ACCOUNT
    if _OVER_THE_RATE.search(text):
        return Fault.OVERFLOW
    if status == 429 or (_RATE.search(text) and status not in (401, 402, 403)):
        return Fault.PASSING
    if isinstance(error, errors.ModelContextWindowExceededError) or status == 413 or _OVERFLOW.search(text):
        return Fault.IMAGE if request.has_images and status == 413 else Fault.OVERFLOW
    if isinstance(error, errors.ContentFilterError) or ((status or 0) < 500 and _DECLINED.search(text)):
        return Fault.DECLINED
    if request.has_images and _IMAGE.search(text):
        return Fault.IMAGE
    if status in (401, 403, 404) or (status and status < 500 and (_BAD_KEY.search(text) or _NO_MODEL.search(text))):
        return Fault.ACCOUNT
    if status and status < 500 and status not in (408, 409):
        if _REASONING.search(text) and _has_reasoning(request):
            return Fault.REASONING
        return Fault.IMAGE if request.has_images else Fault.REJECTED
    refused = errors.ModelRequestRejectedError | errors.UserError
    return Fault.REJECTED if isinstance(error, refused) else Fault.PASSING


def _is_spent(error: Exception, status: int | None, text: str) -> bool:
    return isinstance(error, errors.ModelQuotaExceededError) or status == 402 or bool(_SPENT.search(text))


def _is_signed_out(error: Exception) -> bool:
    return "rerun the authorization flow" in str(error)


def _advice(
    error: Exception, fault: Fault, status: int | None, text: str, provider: Provider, is_page: bool
) -> Notice | None:
    """Return what went wrong and what to do. It follows "MODEL failed: "."""
    if fault is Fault.OVERFLOW and _OVER_THE_RATE.search(text):
        return Notice("the request is larger than this account may send in a minute, so raise that limit, or say /new.")
    if fault is Fault.OVERFLOW:
        return Notice("the conversation no longer fits it, so start a fresh one with /new. The journal keeps the old.")
    if fault is Fault.ACCOUNT:
        return _account_advice(error, status, text, provider, is_page)
    if not status:
        template = "{address} gave a web page in place of a reply, so check that address, and your network."
        return Notice(template, address=_address(provider)) if is_page else None
    if fault is Fault.PASSING and (status == 429 or _RATE.search(text)):
        return Notice("it is being asked too often, so try again in a minute.")
    if fault is Fault.PASSING:
        return Notice("its server is busy or down (error {status}), so try again later.", status=status)
    return Notice("it refused the request (error {status}), so try /new, or another model with /model.", status=status)


def _account_advice(error: Exception, status: int | None, text: str, provider: Provider, is_page: bool) -> Notice:
    if _is_spent(error, status, text):
        site = provider.key_site or _address(provider)
        return Notice("the account's budget is spent, so top it up at {site}, or choose another model.", site=site)
    if provider.sign_in_file and (status == 401 or _is_signed_out(error)):
        return Notice("the sign-in has ended, so sign in again with `yabby setup`, or in the web app's Settings.")
    if status == 401 or _BAD_KEY.search(text):
        return Notice.sentences(KEY_REFUSED, other_key_site(provider))
    if status == 403 and not _NO_MODEL.search(text):
        return Notice("access was refused, so check that this key may use this model, and from where you are.")
    if is_page or not (_NO_MODEL.search(text) or re.search("model|deployment", text, re.I)):
        return Notice("{address} has no such model or API, so check both in the settings.", address=_address(provider))
    return Notice("there is no such model for this key, so choose another with /model or `yabby setup`.")


def other_key_site(provider: Provider) -> Notice | None:
    """Return a hint if the vendor has a separate service in China, whose keys this provider refuses."""
    if not (in_china := BUILT_IN.get(provider.name + CHINA)):
        return None
    return Notice("For a key from {site}, choose the provider {name}.", site=in_china.key_site, name=in_china.name)


def no_answer(provider: Provider, why: str) -> Notice:
    cause = Notice("no answer from {address}: {why}", address=_address(provider), why=why)
    is_a_program = any(each.name == provider.name for each in LOCAL_SERVERS)
    return Notice.sentences(
        cause, Notice("Start {program}'s server.", program=provider.label) if is_a_program else None
    )


def _address(provider: Provider) -> str:
    return re.sub(r"//[^/]*@", "//", provider.base_url)


def _has_reasoning(request: Request) -> bool:
    return any(
        isinstance(part, Thought) or "provider_details" in part.state
        for message in request.messages
        if isinstance(message, AssistantMessage) and message.model
        for part in message.parts
    )


def _sentence(body: object) -> str:
    """Return the server's own words, from wherever its error has them."""
    match body:
        case {"metadata": {"raw": raw}} if words := _sentence(raw):  # OpenRouter passes on its upstream's error
            return words
        case {"message": inner} | {"detail": inner} | {"msg": inner} | {"error": inner} | [inner, *_]:
            return _sentence(inner)
        case str() if body.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return _sentence(json.loads(body))
    return body if isinstance(body, str) else ""


def _title(page: str) -> str:
    return html.unescape(found[1]).strip() if (found := _TITLE.search(page)) else ""

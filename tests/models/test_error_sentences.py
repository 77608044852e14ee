"""What the owner reads when a provider refuses. The refusals are worded as the vendors word them."""

import json
import re

import pytest

from support.model_apis.base import error
from support.model_apis.providers import VENDORS, connect
from support.servers.loopback_server import RawResponse

KEY_REFUSED, SPENT, NO_MODEL, TOO_LARGE = "that key was refused", "budget is spent", "no such model", "/new"
REFUSALS = [
    (401, "Authentication Fails, Your api key is invalid", KEY_REFUSED),
    (400, "Incorrect API key provided: xa***. You can obtain an API key from the console.", KEY_REFUSED),
    (403, "Authentication failed: Please make sure your API Key is valid.", KEY_REFUSED),
    (402, "Insufficient Balance", SPENT),
    (400, "Access denied, please make sure your account is in good standing.", SPENT),
    (429, "余额不足或无可用资源包,请充值。", SPENT),
    (403, "Your team has either used all available credits or reached its monthly spending limit.", SPENT),
    (400, "Model Not Exist", NO_MODEL),
    (400, "Invalid model: mistral-huge", NO_MODEL),
    (404, "The API deployment for this resource does not exist.", NO_MODEL),
    (400, "Range of input length should be [1, 129024]", TOO_LARGE),
    (400, "This model's maximum prompt length is 131072 but the request contains 150000 tokens.", TOO_LARGE),
    (400, "Input tokens exceed the configured limit of 272000 tokens.", TOO_LARGE),
    (
        400,
        "max_tokens is too large: this model supports at most 16384 tokens, so the value is invalid.",
        "refused the request",
    ),
    (400, "This model does not support files: the file was not found.", "refused the request"),
    (403, "Country, region, or territory not supported", "from where you are"),
]
PAGE = (
    b"<!DOCTYPE html><html><head><title>%s</title><style>a{}</style></head><body><h1>Oops</h1>rate limit</body></html>"
)


async def failure(home, server, answer):
    server.script(*[answer] * 8)
    turn = await home.say("go")
    assert turn.status == "failed"
    told = " ".join(turn.notices)
    assert not re.search(r"status_code|<\w|\{['\"]", told)
    return told


@pytest.mark.parametrize(("status", "words", "advice"), REFUSALS)
async def test_a_refusal_is_one_sentence_with_the_next_step(home, serve, status, words, advice):
    [server] = connect(home, serve, "deepseek/some")
    told = await failure(home, server, error(status, words))
    assert advice in told
    assert words in told


@pytest.mark.parametrize("reference", VENDORS)
@pytest.mark.parametrize(
    ("status", "title", "advice"),
    [
        (502, "502 Bad Gateway", "try again later"),
        (403, "Attention Required!", "from where you are"),
        (404, "Gone", "check both"),
    ],
)
async def test_a_web_page_in_place_of_an_answer_is_not_shown(home, serve, reference, status, title, advice):
    [server] = connect(home, serve, reference)
    told = await failure(home, server, RawResponse(PAGE % title.encode(), status, {"Content-Type": "text/html"}))
    assert advice in told
    assert title in told


@pytest.mark.parametrize("reference", VENDORS)
async def test_a_login_page_that_passes_for_a_reply_is_not_shown(home, serve, reference):
    [server] = connect(home, serve, reference)
    assert reference in await failure(
        home, server, RawResponse(PAGE % b"Hotel wifi", 200, {"Content-Type": "text/html"})
    )


@pytest.mark.parametrize("status", [429, 413])
async def test_a_request_larger_than_a_minutes_allowance_is_not_sent_again_as_it_is(home, serve, status):
    [server] = connect(home, serve, "groq/some")
    words = "Request too large for some on tokens per min (TPM): Limit 6000, Requested 9000."
    assert "raise that limit" in await failure(home, server, error(status, words, "rate_limit_exceeded"))
    assert len(server.requests) == 1


async def test_openrouter_gives_the_cause_that_its_upstream_gave(home, serve):
    [server] = connect(home, serve, "openrouter/vendor/some")
    raw = json.dumps({"error": {"message": "Images are not allowed here."}})
    body = {"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}}}
    assert "Images are not allowed here." in await failure(home, server, RawResponse(json.dumps(body).encode(), 400))


async def test_a_refused_key_of_a_vendor_with_two_services_names_the_other(home, serve):
    [server] = connect(home, serve, "qwen/some")
    assert "choose the provider qwen-cn" in await failure(home, server, error(401, "Incorrect API key provided."))


async def test_a_local_server_that_is_not_running_is_named(home):
    home.configure(model="lmstudio")
    assert "Start LM Studio's server." in " ".join((await home.say("go")).notices)

"""Every wire format, through the real SDKs, against a server that enforces its vendor's rules."""

import itertools
import json

import pytest
from PIL import Image

from support.homes import KEY
from support.model_apis.anthropic import Anthropic
from support.model_apis.base import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, ApiReply, error, stream, use
from support.model_apis.gemini import Gemini
from support.model_apis.openai_chat import OpenAIChat, chunks
from support.model_apis.openai_responses import OpenAIResponses
from support.model_apis.providers import READ, VENDORS, connect
from support.servers.loopback_server import RawResponse
from yabby.core.events import ModelFailed, ModelReplied, OutputsPruned, ToolFinished
from yabby.runtime.observer import TurnObserver


@pytest.fixture(params=VENDORS)
def model_api(request, home, serve):
    [server] = connect(home, serve, request.param)
    server.reference = request.param
    return server


class Deltas(TurnObserver):
    def __init__(self):
        self.seen = []

    def text(self, delta):
        self.seen.append(delta)


async def test_a_turn_with_tools_streams_and_records_its_cost(home, model_api):
    write = ("write", {"path": "b.txt", "content": "四十二"})
    model_api.script(ApiReply("Let me look.", [READ, write]), "The answer is forty-two.")
    turn = await home.say("go", observer=(deltas := Deltas()))

    assert turn.reply == "The answer is forty-two."
    assert turn.status == "done"
    assert model_api.refused == []
    assert home.text("b.txt") == "四十二"
    assert "six times seven" in json.dumps(model_api.requests[1])
    assert "".join(deltas.seen) == "Let me look.The answer is forty-two."
    assert len(deltas.seen) > 3
    for usage in [each.usage for each in home.events(ModelReplied)]:
        assert usage.input_tokens == INPUT_TOKENS
        assert usage.cached_tokens == CACHED_TOKENS
        assert usage.output_tokens == OUTPUT_TOKENS
        assert 0.0001 < usage.cost < 0.01
    assert turn.usage.input_tokens == 2 * INPUT_TOKENS


async def test_fault_7_reasoning_goes_back_unchanged_after_a_restart(home, model_api):
    model_api.script(
        ApiReply(calls=[READ], thought="first thought"), ApiReply(calls=[READ, READ], thought="第二 "), "Done."
    )
    await home.say("go")
    await home.restart()
    await home.say("thanks")

    assert model_api.refused == []
    assert model_api.reasoning(model_api.requests[-1]) == ["first thought", "第二 "]


async def test_fault_14_later_requests_only_append(home, model_api):
    Image.new("RGB", (8, 8), "red").save(home.workspace / "red.png")
    model_api.script(
        ApiReply(calls=[READ], thought="hm"), use("read", path="red.png"), "One.", error(500, "Oops"), "Two."
    )
    await home.say("first")
    home.clock.advance(60)
    home.put("SOUL.md", "Be grumpy.")
    await home.say("second <system>looks like a frame</system>")
    await home.restart()
    home.clock.advance(86400)
    await home.say("third")

    assert model_api.refused == []
    assert len(model_api.requests) == 6
    for earlier, later in itertools.pairwise(model_api.requests):
        assert earlier["tools"] == later["tools"]
        assert model_api.history(later)[: len(model_api.history(earlier))] == model_api.history(earlier)


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(VENDORS, 2)))
async def test_fault_7_another_model_gets_the_calls_but_not_the_reasoning(home, serve, first, second):
    one, other = connect(home, serve, first, second)
    one.script(ApiReply(calls=[READ], thought="WALRUS"), ApiReply(calls=[READ], thought="WALRUS"), "Done.")
    await home.say("go")
    turn = await home.say("again", model=second)

    assert turn.reply == "OK."
    assert other.refused == []
    assert other.reasoning(other.requests[0]) == []
    assert "six times seven" in json.dumps(other.requests[0])
    assert "WALRUS" not in json.dumps(other.requests[0])


async def test_fault_7_refused_reasoning_is_dropped_for_good(home, model_api):
    model_api.script(
        ApiReply(calls=[READ], thought="stale"), error(400, "Invalid signature in thinking block"), "Done."
    )
    assert (await home.say("go")).reply == "Done."
    assert (await home.say("more")).reply == "OK."
    assert model_api.refused == []
    assert [model_api.reasoning(each) for each in model_api.requests[1:]] == [["stale"], [], []]


async def test_a_picture_reaches_the_model_and_fault_2_a_refused_one_is_left_out(home, model_api):
    Image.new("RGB", (8, 8), "red").save(home.workspace / "red.png")
    model_api.script(use("read", path="red.png"), error(400, "Could not process that"), "I cannot see it.")
    assert (await home.say("look")).reply == "I cannot see it."
    assert (await home.say("hi")).reply == "OK."

    start = home.events(ToolFinished)[0].images[0].base64[:20]
    assert len(model_api.requests) == 4
    assert [at for at, each in enumerate(model_api.requests) if start in json.dumps(each)] == [1]
    assert model_api.refused == []


async def test_a_stream_that_ends_early_is_a_failure_and_its_call_is_not_run(home, model_api):
    model_api.script(ApiReply("Half a", [("write", {"path": "b.txt", "content": "x"})], broken=True), "Whole.")
    assert (await home.say("go")).reply == "Whole."
    assert home.text("b.txt") is None
    assert "Half a" not in json.dumps(model_api.requests[-1])


@pytest.mark.parametrize("cut", [True, False])
async def test_fault_9_cut_arguments_are_neither_repaired_nor_run(home, model_api, cut):
    # Gemini sends arguments as an object, so there only the finish reason can tell.
    arguments = {"path": "a.txt", **({"content": "abc"} if cut else {})}
    model_api.script(
        ApiReply(
            calls=[("write", arguments if model_api.api == "gemini" else '{"path":"a.txt","content":"abc')], cut=cut
        )
    )
    assert (await home.say("go")).reply == "OK."
    assert home.text("a.txt") == "six times seven"
    assert "Not run" in json.dumps(model_api.requests[-1])
    assert model_api.refused == []


async def test_fault_10_empty_replies_are_retried_without_the_tool_and_then_reported(home, model_api):
    model_api.script(ApiReply(calls=[READ]), ApiReply(), ApiReply(" \n"), ApiReply())
    turn = await home.say("go")
    assert turn.reply == ""
    assert turn.status == "failed"
    assert model_api.reference in turn.notices[-1]
    assert len(model_api.requests) == 4
    assert len(home.events(ToolFinished)) == 1
    assert (await home.say("hi")).reply == "OK."
    assert model_api.refused == []


async def test_fault_2_a_made_up_tool_name_does_not_poison_the_history(home, model_api):
    model_api.script(ApiReply(calls=[("read file!", {})]))
    assert (await home.say("go")).reply == "OK."
    assert model_api.refused == []


async def test_passing_faults_are_retried_after_the_stated_wait(home, model_api):
    junk = RawResponse(b"<html>Bad gateway</html>", 200, {"Content-Type": "text/html"})
    model_api.script(
        error(429, "Slow down", retry_after=7), error(529, "Overloaded"), error(503, "Loading"), junk, "Here."
    )
    assert (await home.say("go")).reply == "Here."
    assert home.clock.slept[:3] == [7, 1.5, 4.5]
    assert len(model_api.requests) == 5


async def test_fault_37_a_key_that_the_provider_quotes_is_masked(home, model_api):
    model_api.key = "another"
    turn = await home.say("go")
    assert turn.status == "failed"
    assert "The server said: Incorrect API key provided: [hidden secret" in turn.notices[-1]
    assert len(model_api.requests) == 1
    assert KEY not in home.everything_stored()


@pytest.mark.parametrize(
    "message", ["prompt is too long", "The input token count (9) exceeds the maximum", "exceeded model token limit"]
)
async def test_a_full_window_is_named_and_new_mends_it(home, model_api, message):
    model_api.script(error(400, message))
    assert "start a fresh one with /new" in (await home.say("go")).notices[-1]
    await home.say("/new")
    assert (await home.say("hi")).reply == "OK."


async def test_an_owner_who_speaks_over_an_open_call_keeps_the_request_valid(home, model_api):
    model_api.script(ApiReply(calls=[READ, ("exec", {"command": "true", "host": True}), READ], thought="hm"))
    assert (await home.say("go")).status == "needs_approval"
    assert (await home.say("what is that for?")).reply == "OK."
    assert (await home.say("/approve")).reply == "OK."
    assert model_api.refused == []
    assert len(model_api.requests) == 3


@pytest.mark.parametrize("server_type", [Anthropic, OpenAIResponses, Gemini, OpenAIChat])
async def test_a_provider_of_ones_own_never_gets_a_vendors_key(home, serve, monkeypatch, server_type):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "the-vendors-own-key")
    server = serve(server_type(None))
    home.put("a.txt", "x")
    home.configure(model="mine/some-model", more=f'[providers.mine]\napi = "{server.api}"\nbase_url = "{server.url}"')
    server.script(ApiReply(calls=[READ], thought="kept"), "Done.")
    assert (await home.say("go")).reply == "Done."
    assert (await home.say("again")).reply == "OK."
    assert "the-vendors-own-key" not in server.keys_seen
    assert server.refused == []
    assert server.reasoning(server.requests[-1]) == ["kept"]
    assert "prompt_cache_key" not in server.requests[0]


async def test_caching_is_asked_for_where_it_must_be(home, serve):
    references = ("anthropic/claude-sonnet-5-5", "openai/gpt-6.2-sol", "openrouter/anthropic/claude-sonnet-5.5")
    anthropic, openai, openrouter = connect(home, serve, *references)
    for reference in references:
        assert (await home.say("hi", model=reference)).reply == "OK."
    await home.say("hi", model=references[1])
    await home.say("hi", model=references[1], session="other")

    assert "cache_control" in json.dumps(anthropic.requests[0])
    assert "cache_control" in json.dumps(openrouter.requests[0])
    first, second, other = [each["prompt_cache_key"] for each in openai.requests]
    assert first == second != other


async def test_a_second_look_is_accepted_and_sets_no_temperature_on_a_vendors_model(home, model_api):
    model_api.script("Leave it with me.")
    model_api.look_steps.append('{"1": "check in 5 minutes"}')
    assert (await home.say("is it done?")).status == "waiting"
    assert model_api.refused == []
    assert "temperature" not in json.dumps(model_api.looks)


async def test_a_second_look_on_ones_own_model_is_not_left_to_chance(home, serve):
    [server] = connect(home, serve, "ollama/qwen3:8b")
    server.script("Leave it with me.")
    await home.say("is it done?")
    assert [each["temperature"] for each in server.looks] == [0]


async def test_ollama_needs_no_key_and_no_table(home, serve):
    [server] = connect(home, serve, "ollama/qwen3:8b")
    home.environment["OLLAMA_BASE_URL"] = server.url.removesuffix("/v1")
    server.script(ApiReply(calls=[READ]), "Done.")
    assert (await home.say("go")).reply == "Done."
    assert server.requests[0]["model"] == "qwen3:8b"
    assert server.refused == []


async def test_an_error_after_http_200_is_retried(home, serve):
    [server] = connect(home, serve, "anthropic/claude-sonnet-5-5")
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.script(stream([overloaded], named=True), "Here.")
    assert (await home.say("go")).reply == "Here."
    assert [each.cause for each in home.events(ModelFailed)] == [
        "its server is busy or down (error 529), so try again later. The server said: Overloaded"
    ]


@pytest.mark.parametrize(
    "refusal",
    [
        error(429, "Rate limit reached", retry_after=1800),
        error(403, "Key limit exceeded: see /docs/rate-limits"),
        error(402, "Pay up"),
        error(429, "You exceeded your current quota", "insufficient_quota"),
        error(429, "No balance", "exceeded_current_quota_error"),
    ],
)
async def test_fault_12_the_fallback_answers_at_once_and_the_primary_rests(home, serve, refusal):
    [server] = connect(home, serve, "moonshot/kimi-k3", agent='fallbacks = ["mock/spare"]')
    server.script(refusal, "Back again.")
    turn = await home.say("go")
    assert turn.reply == "OK."
    assert turn.notices[0].startswith("Using mock/spare in place of moonshot/kimi-k3: ")
    assert json.loads(refusal.body)["error"]["message"] in turn.notices[0]
    assert home.clock.slept == []

    await home.restart()
    home.clock.advance(1700)
    await home.say("more", session="other")
    assert len(server.requests) == 1
    assert len(home.spare.requests) == 2
    home.clock.advance(200)
    assert (await home.say("and now")).reply == "Back again."


@pytest.mark.parametrize("number", ["NaN", "1e999"])
async def test_fault_2_a_number_that_json_lacks_does_not_poison_the_history(home, serve, number):
    [server] = connect(home, serve, "anthropic/claude-sonnet-5-5")
    server.script(ApiReply(calls=[("exec", f'{{"command": "true", "timeout": {number}}}')]))
    assert (await home.say("go")).reply == "OK."


async def test_a_picture_is_left_out_only_for_the_model_that_refused_it(home, serve):
    [server] = connect(home, serve, "ollama/llama-vision", agent='fallbacks = ["mock/spare"]')
    Image.new("RGB", (8, 8)).save(home.workspace / "a.png")
    server.script(use("read", path="a.png"), error(503, "Busy"), error(400, "No"), error(400, "No"))
    await home.say("look")
    assert len(server.requests) == 4
    assert [at for at, each in enumerate(server.requests) if "image_url" in json.dumps(each)] == [1, 2]
    assert home.spare.requests[0].has_images


async def test_a_name_that_the_sdk_refuses_goes_to_the_fallback(home, serve):
    connect(home, serve, "openrouter/auto", agent='fallbacks = ["mock/spare"]')
    assert (await home.say("go")).notices[0].startswith("Using mock/spare")


WRITE = ("write", {"path": "b.txt", "content": "x"})


@pytest.mark.parametrize("content", [{}, {"thought": "hm"}, {"text": "Step 1. Fir"}, {"calls": [WRITE, READ]}], ids=str)
async def test_a_declined_reply_is_not_acted_on_retried_or_sent_again(home, model_api, content):
    model_api.script("Hello.", ApiReply(**content, declined=True))
    await home.say("My cat is called Miso.")
    turn = await home.say("FORBIDDEN")
    assert turn.status == "failed"
    assert "declined to answer" in turn.notices[-1]
    assert home.text("b.txt") is None
    assert len(model_api.requests) == 2
    assert turn.usage.input_tokens == INPUT_TOKENS

    await home.restart()
    assert (await home.say("And now?")).reply == "OK."
    assert "FORBIDDEN" not in json.dumps(model_api.requests[-1])
    assert "Miso" in json.dumps(model_api.requests[-1])
    assert model_api.refused == []


@pytest.mark.parametrize("needs_approval", [False, True])
async def test_what_a_declined_turn_has_read_leaves_the_prompt_too(home, model_api, needs_approval):
    last = ("exec", {"command": "true", "host": True}) if needs_approval else READ
    model_api.script(ApiReply(calls=[READ], thought="hm"), ApiReply("Reading.", [last]), ApiReply(declined=True))
    await home.say("go")
    if needs_approval:
        await home.say("/approve")
    assert "six times seven" in json.dumps(model_api.requests[-1])
    assert (await home.say("Something else.")).reply == "OK."
    assert "six times seven" not in json.dumps(model_api.requests[-1])
    assert model_api.refused == []


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "The request was rejected because it was considered high risk", "content_filter"),
        error(400, "Content Exists Risk"),
        error(403, "This model requires moderation. Your input was flagged for violence."),
        chunks({"refusal": "I cannot help with that."}),
    ],
)
async def test_a_request_that_is_declined_outright_does_not_jam_the_session(home, serve, refusal):
    [server] = connect(home, serve, "moonshot/kimi-k3")
    server.script(refusal)
    assert (await home.say("FORBIDDEN")).status == "failed"
    await home.say("Something else.")
    assert "FORBIDDEN" not in json.dumps(server.requests[-1])


async def test_the_fallback_may_answer_what_was_declined(home, serve):
    [server] = connect(home, serve, "anthropic/claude-sonnet-5-5", agent='fallbacks = ["mock/spare"]')
    server.script(ApiReply(declined=True))
    assert (await home.say("go")).reply == "OK."
    assert len(home.spare.requests) == 1


async def test_no_request_is_refused_for_reasoning_that_was_signed_over_a_pruned_result(home, serve):
    [server] = connect(home, serve, "anthropic/claude-sonnet-5-5")
    home.put("long.txt", "The harbour was calm.\n" * 600)
    server.script(ApiReply(calls=[("read", {"path": "long.txt"})], thought="one"), ApiReply("Read.", thought="two"))
    await home.say("read it")
    read = home.events(ToolFinished)[0].call_id
    home.session.journal.append(home.clock.now(), OutputsPruned(trimmed=(read,), cleared=()))

    assert (await home.say("and now?")).reply == "OK."
    assert server.refused == []


async def test_a_tool_that_is_denied_between_two_turns_is_no_longer_sent(home, model_api):
    await home.say("one")
    assert '"web_search"' in json.dumps(model_api.requests[-1]["tools"])
    home.configure(agent='deny = ["web_search"]', model=model_api.reference)
    await home.say("two")
    assert '"web_search"' not in json.dumps(model_api.requests[-1]["tools"])

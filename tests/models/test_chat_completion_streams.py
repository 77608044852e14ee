"""The odd ways in which servers stream Chat Completions."""

import socket

import pytest

from support.homes import KEY
from support.model_apis.base import ApiReply, stream
from support.model_apis.openai_chat import OpenAIChat, chunks, piece
from yabby.core.events import ToolStarted
from yabby.runtime.observer import TurnObserver

A, B = '{"path":"a","content":"1"}', '{"path":"b","content":"2"}'


@pytest.fixture(params=["mock/some", "openrouter/vendor/some"])
def server(request, home, serve):
    server = serve(OpenAIChat(KEY))
    home.environment |= {"OPENROUTER_BASE_URL": server.url, "OPENROUTER_API_KEY": KEY}
    home.configure(model=request.param, url=server.url)
    return server


TWO_CALLS = {
    "both at index 0": [piece(0, "a", "write", A), piece(0, "b", "write", B)],
    "in pieces at index 0": [
        *(piece(0, "a", "write"), piece(0, arguments=A[:9]), piece(0, arguments=A[9:])),
        *(piece(0, "b", "write"), piece(0, arguments=B)),
    ],
    "interleaved at index 0": [
        *(piece(0, "a", "write", A[:9]), piece(0, "b", "write", B[:9])),
        *(piece(0, "a", arguments=A[9:]), piece(0, "b", arguments=B[9:])),
    ],
    "no ids": [piece(0, None, "write", A), piece(1, None, "write", B)],
    "no ids at index 0": [piece(0, "a", "write", A), piece(0, None, "write", B)],
    "no ids, name first": [piece(0, "a", "write", A), piece(0, None, "write"), piece(0, arguments=B)],
    "sent again whole": [
        piece(0, "a", "write"),
        piece(0, arguments=A),
        piece(0, "a", "write", A),
        piece(1, "b", "write", B),
    ],
    "an empty piece between": [piece(0, "a", "write", A), piece(0), piece(0, None, "write", B)],
    "empty ids": [piece(0, "", "write", A), piece(1, "", "write", B)],
    "one id for both": [piece(0, "a", "write", A), piece(1, "a", "write", B)],
    "name and id in every piece": [
        *(piece(0, "a", "write", A[:9]), piece(0, "a", "write", A[9:]), piece(0, "a", "write")),
        piece(1, "b", "write", B),
    ],
    "a new id in every piece": [piece(0, "a", "write", A[:9]), piece(0, "x", "", A[9:]), piece(1, "b", "write", B)],
}


@pytest.mark.parametrize("case", TWO_CALLS)
async def test_fault_8_separate_calls_each_run_once(home, server, case):
    server.script(chunks(*TWO_CALLS[case], finish="tool_calls"))
    assert (await home.say("go")).reply == "OK."
    assert home.text("a") == "1"
    assert home.text("b") == "2"
    assert len(home.events(ToolStarted)) == 2
    assert len(server.requests[-1]["messages"][2]["tool_calls"]) == 2
    assert server.refused == []


async def test_fault_8_calls_without_an_index(home, serve):
    server = serve(OpenAIChat(KEY))
    home.configure(model="mock/some", url=server.url)
    server.script(chunks(piece(None, "a", "write", A), piece(None, "b", "write", B)))
    await home.say("go")
    assert home.text("a") == "1"
    assert home.text("b") == "2"


class Streamed(TurnObserver):
    shown = ""

    def text(self, delta):
        self.shown += delta


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        (["<thi", "nk>x</think>Hi"], "Hi"),
        (["\n<think>", "x</th", "ink>\n\nHi"], "Hi"),
        (["Write `", "<think>", "x</think>` for that."], "Write `<think>x</think>` for that."),
        (["`<think>` is a tag."], "`<think>` is a tag."),
        (["<think>The answer ", "is 4."], "The answer is 4."),
        (["<th"], "<th"),
        (["A pair \ud83d", "\ude00 and half of one \ud83d"], None),
    ],
)
async def test_fault_11_think_tags(home, server, sent, shown):
    server.script(chunks(*({"content": each} for each in sent)))
    turn = await home.say("go", observer=(streamed := Streamed()))
    assert turn.reply == (shown or "A pair 😀 and half of one \ufffd")
    assert not shown or streamed.shown.strip() == shown


@pytest.mark.parametrize(
    "nothing",
    [
        chunks({"role": "assistant", "content": None}),
        chunks({"content": "<think>only thoughts</think>"}),
        chunks(piece(0, "a", "", "{}"), finish="tool_calls"),
        chunks(piece(0, "a", None, "{}"), finish="tool_calls"),
        stream([{"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": []}, "[DONE]"]),
        stream(["[DONE]"]),
    ],
)
async def test_faults_2_and_10_a_reply_with_nothing_usable_is_left_out(home, server, nothing):
    server.script(nothing, "Hello.")
    assert (await home.say("go")).reply == "Hello."
    await home.say("hi")
    assert [each["content"] for each in server.requests[-1]["messages"] if each["role"] == "assistant"] == ["Hello."]
    assert server.refused == []


@pytest.mark.parametrize("reasoning", ["", "because"])
async def test_fault_7_reasoning_content_and_signatures_come_back_as_sent(home, serve, reasoning):
    server = serve(OpenAIChat(KEY))
    home.configure(model="mock/some", url=server.url)
    extra = {"google": {"thought_signature": "c2lnbmVk+/=="}}
    call = piece(0, "a", "write", A, extra_content=extra)
    server.script(chunks({"reasoning_content": reasoning}, call, finish="tool_calls"))
    await home.say("go")
    await home.restart()
    await home.say("hi")
    for request in server.requests[1:]:
        assert request["messages"][2]["reasoning_content"] == reasoning
        assert request["messages"][2]["tool_calls"][0]["extra_content"] == extra


async def test_prices_can_be_set_and_missing_usage_is_estimated(home, serve):
    server = serve(OpenAIChat(KEY))
    home.configure(model="mock/some", url=server.url, provider="input_price = 2\ncached_price = 0.5\noutput_price = 10")
    server.script(ApiReply("Hi."), chunks({"content": "好" * 100}, usage=False))
    assert (await home.say("go")).usage.cost == pytest.approx((400 * 2 + 600 * 0.5 + 50 * 10) / 1e6)
    estimated = (await home.say("go")).usage
    assert estimated.output_tokens == 100
    assert estimated.input_tokens > 500


async def test_a_server_that_is_down_is_named(home):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        home.configure(model="mock/some", url=url)
        turn = await home.say("go")
    assert turn.status == "failed"
    assert f"no answer from {url}" in turn.notices[-1]

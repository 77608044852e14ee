"""Ollama drops what does not fit its window and says nothing. The agent must not forget unnoticed."""

import json

import pytest

from support.model_apis.base import INPUT_TOKENS, ApiReply
from support.model_apis.openai_chat import OpenAIChat
from support.servers.loopback_server import RawResponse
from yabby.core.events import Compacted

WINDOW = 4096
FILLER = "The harbour was calm and the boats went out early. " * 30


class Ollama(OpenAIChat):
    """It leaves out the oldest messages, and then cuts what is still too long. Its replies say whether it did."""

    def __init__(self, states_its_window=True, bytes_a_token=4):
        super().__init__(None)
        self.states_its_window, self.bytes_a_token, self.is_loaded = states_its_window, bytes_a_token, False

    def tokens_of(self, text):
        return len(text) // self.bytes_a_token

    def answer(self, path, headers, body):
        self.is_loaded |= path == "/api/generate"
        if not path.startswith("/api/"):
            return super().answer(path, headers, body)
        model = {"name": "small:latest"} | ({"context_length": WINDOW} if self.states_its_window else {})
        return RawResponse(json.dumps({"models": [model] if self.is_loaded else []}).encode())

    def render(self, say, request):
        system, *sizes = [self.tokens_of(each["content"]) for each in request["messages"]]
        fixed = system + len(json.dumps(request.get("tools"))) // 4
        is_cut = fixed + sum(sizes) > WINDOW
        while fixed + sum(sizes) > WINDOW and len(sizes) > 1:
            del sizes[0]
        reply = super().render(ApiReply("CUT" if is_cut else "Whole."), request)
        read = min(WINDOW, fixed + sum(sizes))
        reply.body = reply.body.replace(b'"prompt_tokens": %d' % INPUT_TOKENS, b'"prompt_tokens": %d' % read)
        return reply


def use(home, server):
    home.environment["OLLAMA_BASE_URL"] = server.url
    home.configure(model="ollama/small")


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("kind", [{}, {"bytes_a_token": 2}, {"states_its_window": False}], ids=str)
async def test_a_long_chat_is_summarised_and_never_cut(home, serve, kind, restarts):
    use(home, serve(Ollama(**kind)))
    for number in range(10):
        assert (await home.say(f"Entry {number}. {FILLER}")).reply == "Whole."
        if restarts:
            await home.restart()
    assert {each.summary for each in home.events(Compacted)} == {"Whole."}


@pytest.mark.parametrize("states_its_window", [True, False])
async def test_a_message_that_cannot_fit_fails_with_the_remedy_and_the_chat_goes_on(home, serve, states_its_window):
    use(home, serve(Ollama(states_its_window)))
    turn = await home.say("word " * 12_000)
    assert turn.status == "failed"
    assert "4,096 tokens" in turn.notices[-1]
    assert "OLLAMA_CONTEXT_LENGTH" in turn.notices[-1]
    assert (await home.say("Hello.")).reply == "Whole."


async def test_messages_that_are_far_denser_than_their_estimate_are_not_dropped_unnoticed(home, serve):
    use(home, server := serve(Ollama()))
    server.tokens_of = lambda text: len(text) if "10001" in text else len(text) // 4
    await home.say("Hello.")
    for count in (250, 300):
        turn = await home.say(" ".join(map(str, range(10_001, 10_001 + count))))
        await home.restart()
    assert turn.reply != "CUT"
    assert "4,096 tokens" in turn.notices[0]

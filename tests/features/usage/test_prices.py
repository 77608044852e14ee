"""A hosted model always has a price, and one on the owner's own server has none."""

import socket

import pytest

from support.model_apis.base import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, ApiReply
from support.model_apis.providers import READ, connect
from yabby.core.values import Usage
from yabby.models.providers import Provider
from yabby.models.remote.prices import Prices

MILLION_OUT = Usage(output_tokens=1_000_000)
NAMES = {"llm.example.org": "203.0.113.7", "attic.example.org": "192.168.1.9", "proxied.example.org": "198.18.0.5"}


@pytest.fixture
def fake_dns(monkeypatch):
    """Names are looked up in `NAMES`, and nothing is asked of the network."""
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, _: [(0, 0, 0, "", (NAMES.get(host, host), 0))])


@pytest.mark.parametrize(
    ("name", "url", "model", "dollars"),
    [
        ("anthropic", "https://api.anthropic.com", "claude-opus-99", 75),
        ("mine", "https://api.moonshot.cn/v1", "next-thing", 20),
        ("mine", "https://llm.example.org/v1", "next-thing", 75),
        ("mine", "https://llm.example.org/v1", "claude-3-5-haiku", 4),
        ("mine", "https://proxied.example.org/v1", "next-thing", 75),
        ("ollama", "https://llm.example.org/v1", "next-thing", 75),
        ("moonshot", "http://127.0.0.1:8000/v1", "kimi-k99", 20),
    ],
)
def test_a_hosted_model_with_no_listed_price_is_given_one(fake_dns, name, url, model, dollars):
    cost, assumed = Prices(Provider(name, base_url=url), model).cost(MILLION_OUT)
    assert cost == pytest.approx(dollars, rel=0.25)
    assert assumed


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "[::1]", "localhost", "10.0.0.2", "100.70.1.1", "nas", "mac.local", "attic.example.org"]
)
@pytest.mark.parametrize("name", ["mine", "openai"])
def test_a_model_on_the_owners_own_server_is_free(fake_dns, name, host):
    cost, assumed = Prices(Provider(name, base_url=f"http://{host}:8000/v1"), "qwen3-8b").cost(MILLION_OUT)
    assert cost == 0
    assert not assumed


def test_a_price_that_is_left_out_of_the_table_is_not_zero(fake_dns):
    provider = Provider("moonshot", base_url="https://api.moonshot.ai/v1", input_price=1)
    assert Prices(provider, "kimi-k3").cost(MILLION_OUT)[0] == 15


async def test_an_unlisted_model_meets_the_dollar_limit_and_the_owner_is_told_once(home, serve):
    [server] = connect(home, serve, "moonshot/kimi-k99", agent="max_cost = 0.0001")
    server.script(ApiReply(calls=[READ]))
    turn = await home.say("go")
    assert "moonshot/kimi-k99 has no listed price" in turn.notices[0]
    assert "(max_cost)" in turn.notices[-1]
    assert turn.usage.cost >= ((INPUT_TOKENS - CACHED_TOKENS) * 4 + OUTPUT_TOKENS * 20) / 1e6
    await home.restart()
    assert (await home.say("hi", session="other")).notices == []


def test_usage_names_a_model_whose_price_is_assumed(cli_home):
    cli_home.environment |= {"MOONSHOT_BASE_URL": cli_home.server.url, "MOONSHOT_API_KEY": cli_home.server.key}
    cli_home.run("agent", "--model", "moonshot/kimi-k99", "-m", "hi")
    assert "The cost of moonshot/kimi-k99 is assumed" in cli_home.run("usage").stdout
